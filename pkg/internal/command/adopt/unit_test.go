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

// tree writes files below a new root, and replaces ROOT in their text with that root.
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
	want := []string{"--config=/c", "--kubeconfig=/k", "--v=2", "--labels=a b", "--one=x y", "--name=" + hostname}
	if u.program != "/usr/bin/kubelet" || !slices.Equal(u.flags, want) {
		t.Errorf("the command is %s %q", u.program, u.flags)
	}
	if u.env["HTTPS_PROXY"] != "http://a%40b@proxy" || u.env["LANG"] != "C" || u.env["WRONG"] != "" {
		t.Errorf("the environment is %q", u.env)
	}
	testutil.NoError(t, u.checkDropInOrder())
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
			err = u.checkDropInOrder()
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
		got := expandCommand(expandSpecifiers(line, "host"), map[string]string{"A": "expanded"})
		if !slices.Equal(got, words) || strings.Contains(line, "\n") {
			t.Fatalf("%q is written %s, and read as %q", words, line, got)
		}
	}
}

func TestOverrideCommandChangesOnlyWhatDiffers(t *testing.T) {
	u := unit{program: "/usr/bin/kubelet", arguments: "$ARGS", flags: []string{"--config", "/c", "--v=1"}}
	runs, flags := nodestate.Revision{Args: []string{"--v=2", "--x=a b"}}, []string{"--v"}
	for want, kept := range map[string]drift{
		overrideBinary + " $ARGS": {binary: true},
		"/usr/bin/kubelet $ARGS --config=" + overrideConfig + " --config-dir=":            {config: true},
		`/usr/bin/kubelet --v=2 "--x=a b" --config=/c`:                                    {flags: flags},
		overrideBinary + ` --v=2 "--x=a b" --config=` + overrideConfig + " --config-dir=": {binary: true, flags: flags, config: true},
	} {
		if got := overrideCommand(u, runs, kept); got != want {
			t.Errorf("keeping %s:\n got %s\nwant %s", kept, got, want)
		}
	}
}
