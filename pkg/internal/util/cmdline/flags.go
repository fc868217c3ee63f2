package cmdline

import (
	"iter"
	"strings"
)

const ShutdownDelayFlag = "--shutdown-delay-duration"

// Flags are a Kubernetes component's arguments, none of which is positional.
type Flags []string

// All yields each name with its value, whether written --name=value or --name value.
func (f Flags) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for i, arg := range f {
			flag, ok := strings.CutPrefix(arg, "--")
			if !ok {
				continue
			}
			name, value, joined := strings.Cut(flag, "=")
			if !joined && i+1 < len(f) && !strings.HasPrefix(f[i+1], "-") {
				value = f[i+1]
			}
			if !yield(strings.ReplaceAll(name, "_", "-"), value) {
				return
			}
		}
	}
}

// Value is the last one given, as the components read it.
func (f Flags) Value(name string) (last string) {
	for flag, value := range f.All() {
		if flag == name {
			last = value
		}
	}
	return last
}

// WithoutShutdownDelay returns args without --shutdown-delay-duration and its value.
func WithoutShutdownDelay(args []string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		if args[i] == ShutdownDelayFlag {
			i++
		} else if !strings.HasPrefix(args[i], ShutdownDelayFlag+"=") {
			kept = append(kept, args[i])
		}
	}
	return kept
}
