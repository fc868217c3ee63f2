package entrypoint

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestKeyChangesWithWhatARehearsalProves(t *testing.T) {
	write := func(name string) func(*command) {
		return func(c *command) {
			testutil.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(c.path), name), []byte("changed"), 0o600))
		}
	}
	add := func(args ...string) func(*command) { return func(c *command) { c.args = append(c.args, args...) } }
	for name, test := range map[string]struct {
		change func(*command)
		same   bool
	}{
		"the program":        {write("program"), false},
		"a flag":             {add("--etcd-prefix=/other"), false},
		"a named file":       {write("kubeconfig"), false},
		"a file in a list":   {write("sni.key"), false},
		"the audit log":      {write("audit.log"), true},
		"the shutdown delay": {add("--shutdown-delay-duration=5s", "--shutdown-delay-duration", "5s"), true},
	} {
		dir := t.TempDir()
		for _, file := range []string{"program", "kubeconfig", "sni.key", "audit.log"} {
			testutil.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o600))
		}
		c := command{path: dir + "/program", args: flags{
			"--kubeconfig", dir + "/kubeconfig", "--tls-sni-cert-key=sni.crt," + dir + "/sni.key:name", "--audit-log-path=" + dir + "/audit.log",
		}}
		before, err := c.key()
		testutil.NoError(t, err)
		test.change(&c)
		if after, err := c.key(); err != nil || (after == before) != test.same {
			t.Errorf("%s: same key is %t, %v", name, after == before, err)
		}
	}
}

func TestFlagsReadAsTheComponentsDo(t *testing.T) {
	args := flags{"--secure-port=1", "--profiling", "--secure_port", "2", "--shutdown-delay-duration", "5s", "--labels=a=b"}
	for name, want := range map[string]string{"secure-port": "2", "profiling": "", "labels": "a=b", "absent": ""} {
		if got := args.value(name); got != want {
			t.Errorf("--%s is %q, want %q", name, got, want)
		}
	}
	if got := WithoutShutdownDelay(args); !slices.Equal(got, slices.Concat(args[:4], args[6:])) {
		t.Errorf("without the delay: %q", got)
	}
}
