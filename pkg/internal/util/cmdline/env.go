package cmdline

import "strings"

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

// Resolve returns the variables' final values. inherit looks up the Inherited ones.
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

// Expand replaces variables in text as the kubelet does: $(NAME) becomes its value if it has one, and $$ becomes $.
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

// Escape doubles each $, so that Expand returns the original text.
func Escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }
