package cmdline

import (
	"slices"
	"testing"
)

func TestFlagsReadAsTheComponentsDo(t *testing.T) {
	args := Flags{"--secure-port=1", "--profiling", "--secure_port", "2", "--shutdown-delay-duration", "5s", "--labels=a=b"}
	for name, want := range map[string]string{"secure-port": "2", "profiling": "", "labels": "a=b", "absent": ""} {
		if got := args.Value(name); got != want {
			t.Errorf("--%s is %q, want %q", name, got, want)
		}
	}
	if got := WithoutShutdownDelay(args); !slices.Equal(got, slices.Concat(args[:4], args[6:])) {
		t.Errorf("without the delay: %q", got)
	}
}
