package entrypoint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestKeyChangesWithWhatATestStartProves(t *testing.T) {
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
		c := command{path: dir + "/program", args: cmdline.Flags{
			"--kubeconfig", dir + "/kubeconfig", "--tls-sni-cert-key=sni.crt," + dir + "/sni.key:name", "--audit-log-path=" + dir + "/audit.log",
		}}
		before, err := c.testKey()
		testutil.NoError(t, err)
		test.change(&c)
		if after, err := c.testKey(); err != nil || (after == before) != test.same {
			t.Errorf("%s: same key is %t, %v", name, after == before, err)
		}
	}
}
