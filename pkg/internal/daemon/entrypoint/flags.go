package entrypoint

import (
	"iter"
	"strings"
)

const shutdownDelayFlag = "--shutdown-delay-duration"

// flags are a Kubernetes component's arguments, none of which is positional.
type flags []string

// all yields each name with its value, whether written --name=value or --name value.
func (f flags) all() iter.Seq2[string, string] {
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

// value is the last one given, as the components read it.
func (f flags) value(name string) (last string) {
	for flag, value := range f.all() {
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
		if args[i] == shutdownDelayFlag {
			i++
		} else if !strings.HasPrefix(args[i], shutdownDelayFlag+"=") {
			kept = append(kept, args[i])
		}
	}
	return kept
}
