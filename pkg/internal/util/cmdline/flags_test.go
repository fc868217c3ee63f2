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

func TestFlagsInEverySpelling(t *testing.T) {
	flags := Flags{"--config", "/a", "--fail-swap-on", "-v", "2", "--config_dir=/d", "--node-labels=a=b", "--config=/b"}
	for name, want := range map[string]string{"config": "/b", "config-dir": "/d", "v": "2", "node-labels": "a=b", "fail-swap-on": ""} {
		if got, given := flags.Get(name); got != want || !given {
			t.Errorf("--%s is %q, given: %t", name, got, given)
		}
	}
	rest := flags.WithoutConfig()
	if want := (Flags{"--fail-swap-on", "-v", "2", "--node-labels=a=b"}); !slices.Equal(rest, want) {
		t.Errorf("without config: %q", rest)
	}
	got := rest.Differences(Flags{"--node-labels", "a=c", "--v=2", "--max-pods=1"})
	if !slices.Equal(got, []string{"--fail-swap-on", "--max-pods", "--node-labels"}) {
		t.Errorf("differences: %q", got)
	}
}

func TestWordsThatAreNoFlagsAreSkipped(t *testing.T) {
	flags := Flags{"kube-apiserver", "--plugins=A,B", "", "plugins=C", "--plugins", "D,"}
	if got := flags.List("plugins"); !slices.Equal(got, []string{"A", "B", "D"}) || flags.Has("kube-apiserver") {
		t.Errorf("got %q", got)
	}
}
