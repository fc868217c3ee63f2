package entrypoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Env is the content of an environment file: a container's variables, in the order in which
// the kubelet resolves them. Stored checkpoints hold such files, so the format may only grow.
type Env []Variable

// Variable is one entry of an Env.
type Variable struct {
	Name string `json:"name"`
	// Value may refer to earlier variables, as a pod's env does.
	Value string `json:"value,omitempty"`
	// Inherited takes the value that the kubelet gave to the container.
	Inherited bool `json:"inherited,omitempty"`
}

// WithEnv replaces this process with argv, after setting the variables of an Env
// file and expanding them in argv. It returns only on failure.
func WithEnv(file string, argv []string) error {
	if len(argv) == 0 {
		return errors.New("there is no command to run")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var env Env
	if json.Unmarshal(content, &env) != nil { // its error may quote a secret
		return fmt.Errorf("%s is not an environment file", file)
	}
	values := env.Resolve(os.Getenv)
	for name, value := range values {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: variable %q: %w", file, name, err)
		}
	}
	expanded := make([]string, len(argv))
	for i, arg := range argv {
		expanded[i] = Expand(arg, values)
	}
	path, err := exec.LookPath(expanded[0])
	if err != nil { // it quotes the expanded name
		return fmt.Errorf("%s is not an executable file in this container", argv[0])
	}
	return fmt.Errorf("start %s: %w", argv[0], syscall.Exec(path, expanded, os.Environ()))
}

// Resolve returns the variables' final values.
func (e Env) Resolve(inherit func(name string) string) map[string]string {
	values := map[string]string{}
	for _, variable := range e {
		if variable.Inherited {
			values[variable.Name] = inherit(variable.Name)
		} else {
			values[variable.Name] = Expand(variable.Value, values)
		}
	}
	return values
}

// Expand follows the kubelet's rules: $(NAME) is replaced if it is known, and $$ becomes $.
func Expand(text string, values map[string]string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		end := strings.IndexByte(after, ')')
		if !strings.HasPrefix(after, "(") || end < 0 {
			out.WriteByte('$')
			text = strings.TrimPrefix(after, "$")
			continue
		}
		value, known := values[after[1:end]]
		if !known {
			value = "$" + after[:end+1]
		}
		out.WriteString(value)
		text = after[end+1:]
	}
}

// Escape returns what one expansion turns back into text.
func Escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }
