package entrypoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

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
	var env cmdline.Env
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
		expanded[i] = cmdline.Expand(arg, values)
	}
	path, err := exec.LookPath(expanded[0])
	if err != nil { // it quotes the expanded name
		return fmt.Errorf("%s is not an executable file in this container", argv[0])
	}
	return fmt.Errorf("start %s: %w", argv[0], syscall.Exec(path, expanded, os.Environ()))
}
