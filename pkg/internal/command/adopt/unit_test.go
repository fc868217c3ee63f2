package adopt

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// tree writes files below a new root, for which ROOT stands in them.
func tree(t *testing.T, files map[string]string) (root string) {
	t.Helper()
	root = t.TempDir()
	for path, text := range files {
		testutil.NoError(t, fsutil.WriteFile(filepath.Join(root, path), []byte(strings.ReplaceAll(text, "ROOT", root)), 0o644))
	}
	return root
}

const (
	packageUnit = "/usr/lib/systemd/system/kubelet.service"
	siteDropIns = "/etc/systemd/system/kubelet.service.d/"
)

func TestReadUnit(t *testing.T) {
	root := tree(t, map[string]string{
		packageUnit: "[Unit]\nEnvironment=WRONG=section\n[Service]\nExecStart=/usr/bin/kubelet\n",
		packageUnit + ".d/10-kubeadm.conf": "[Service]\r\nEnvironment=\"FILES=--config=/c --kubeconfig=/k\" EXTRA=--overridden\r\n" +
			"EnvironmentFile=-ROOT/missing\r\nEnvironmentFile=ROOT/env\r\nExecStart=\r\n" +
			"ExecStart=-/usr/bin/kubelet $FILES \\\r\n# a comment\r\n  $EXTRA $UNSET --one=${SPACED} --name=%H",
		packageUnit + ".d/20-shadowed.conf": "[Service]\nExecStart=\nExecStart=/shadowed",
		siteDropIns + "20-shadowed.conf":    "[Service]\nEnvironment=HTTPS_PROXY=http://a%%40b@proxy",
		siteDropIns + "zz-at-eject.conf":    "[Service]\nExecStart=\nExecStart=/kept",
		siteDropIns + "zz-bootlet.conf":     "[Service]\nExecStart=\nExecStart=/bootlet",
		"/env":                              "# EXTRA=--commented\nEXTRA=\"--v=2 \\\n--labels='a b'\"\nSPACED = x y \n",
	})
	u, err := readUnit(nodestate.Node{Root: root}, systemd.Service{File: root + packageUnit, Inherited: []string{"LANG=C"}})
	testutil.NoError(t, err)
	hostname, _ := os.Hostname()
	if want := []string{"--config=/c", "--kubeconfig=/k", "--v=2", "--labels=a b", "--one=x y", "--name=" + hostname}; u.program != "/usr/bin/kubelet" || !slices.Equal(u.flags, want) {
		t.Errorf("the command is %s %q", u.program, u.flags)
	}
	if u.env["HTTPS_PROXY"] != "http://a%40b@proxy" || u.env["LANG"] != "C" || u.env["WRONG"] != "" {
		t.Errorf("the environment is %q", u.env)
	}
	testutil.NoError(t, u.checkOrder())
}

func TestUnitsThatCannotBeUsed(t *testing.T) {
	const command = "[Service]\nExecStart=/kubelet\n"
	for want, files := range map[string]map[string]string{
		"0 commands":             {packageUnit: command + "ExecStart="},
		"needs /no/such/file":    {packageUnit: command + "EnvironmentFile=/no/such/file"},
		"zzz.conf sets ExecStar": {packageUnit: "", siteDropIns + "zzz.conf": command},
	} {
		root := tree(t, files)
		u, err := readUnit(nodestate.Node{Root: root}, systemd.Service{File: root + packageUnit})
		if err == nil {
			err = u.checkOrder()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestQuotedWordsComeBackAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "n", " ", "\t", "\n", `"`, "'", `\`, "$", "$A", "${A}", "%", "%H", ";", "=", "é"}
	for range 500 {
		words, quoted := make([]string, 1+random.IntN(3)), []string{}
		for i := range words {
			for range random.IntN(5) {
				words[i] += pieces[random.IntN(len(pieces))]
			}
			quoted = append(quoted, quoteWord(words[i]))
		}
		line := strings.Join(quoted, " ")
		if got := expand(specify(line, "host"), map[string]string{"A": "expanded"}); !slices.Equal(got, words) || strings.Contains(line, "\n") {
			t.Fatalf("%q is written %s, and read as %q", words, line, got)
		}
	}
}

func TestKeptCommandChangesOnlyWhatDiffers(t *testing.T) {
	u := unit{program: "/usr/bin/kubelet", arguments: "$ARGS", flags: []string{"--config", "/c", "--v=1"}}
	runs, flags := nodestate.Revision{Args: []string{"--v=2", "--x=a b"}}, []string{"--v"}
	for want, kept := range map[string]drift{
		keptBinary + " $ARGS": {binary: true},
		"/usr/bin/kubelet $ARGS --config=" + keptConfig + " --config-dir=":        {config: true},
		`/usr/bin/kubelet --v=2 "--x=a b" --config=/c`:                            {flags: flags},
		keptBinary + ` --v=2 "--x=a b" --config=` + keptConfig + " --config-dir=": {binary: true, flags: flags, config: true},
	} {
		if got := keptCommand(u, runs, kept); got != want {
			t.Errorf("keeping %s:\n got %s\nwant %s", kept, got, want)
		}
	}
}
