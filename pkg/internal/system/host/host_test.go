package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	testutil.NoError(t, fsutil.WriteFile(path, []byte(content), 0o644))
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestInstallBinaryKeepsEarlierVersions(t *testing.T) {
	source, binDir := t.TempDir()+"/exe", t.TempDir()+"/bootlet/bin"
	for _, version := range []string{"one", "two", "two"} {
		write(t, source, version)
		testutil.NoError(t, useVersion(testutil.Must(addVersion(source, binDir)), binDir+"/bootlet"))
		if target, _ := os.Readlink(binDir + "/bootlet"); read(binDir+"/bootlet") != version || filepath.IsAbs(target) {
			t.Errorf("the link leads to %q, not relatively to version %s", target, version)
		}
	}
	if versions, _ := filepath.Glob(binDir + "/bootlet-*/bootlet"); len(versions) != 2 {
		t.Errorf("installed %v", versions)
	}
}

func TestUnitsPutBackWhatTheyReplaced(t *testing.T) {
	dir := t.TempDir()
	kubelet, dropIn := dir+"/"+nodestate.KubeletUnit, dir+"/"+nodestate.KubeletUnit+".d/10-kubeadm.conf"
	write(t, kubelet, "the host's unit")
	write(t, dropIn, "the host's drop-in")
	testutil.NoError(t, errors.Join(writeUnits(dir), writeUnits(dir)))
	for _, name := range unitFiles() {
		if !strings.Contains(read(dir+"/"+name), "ExecStart="+nodestate.Binary) {
			t.Errorf("%s does not start %s", name, nodestate.Binary)
		}
	}
	testutil.NoError(t, errors.Join(removeUnits(dir), removeUnits(dir)))
	if read(kubelet) != "the host's unit" || read(dropIn) != "the host's drop-in" ||
		read(dir+"/"+nodestate.AgentUnit)+read(dir+"/"+kubeletDropIn) != "" {
		t.Error("the units are not as they were")
	}
}

func TestSetKernel(t *testing.T) {
	root := t.TempDir()
	sys := root + "/proc/sys/"
	for _, key := range []string{"net/ipv4/ip_forward", "net/ipv6/conf/all/forwarding", "net/ipv6/conf/eth0.5/accept_ra"} {
		write(t, sys+key, "0\n")
	}
	write(t, root+"/proc/net/ipv6_route", "0 00 0 00 fe80 00000400 00000001 00000000 00450003 eth0.5\n"+
		"0 40 0 00 0 00000100 00000001 00000000 00000001 eth1\n")
	k := kernel{Node: nodestate.Node{Root: root}, modprobe: func(context.Context, string) error { return errors.New("not found") }}
	if err := k.set(t.Context(), true); err == nil || !strings.Contains(err.Error(), "br_netfilter") {
		t.Fatalf("without the module: %v", err)
	}

	write(t, sys+bridgeFilter, "0\n") // built in, so modprobe does not matter
	testutil.NoError(t, k.set(t.Context(), true))
	for key, want := range map[string]string{
		"net/ipv4/ip_forward": "1", bridgeFilter: "1", "net/ipv6/conf/all/forwarding": "1", "net/ipv6/conf/eth0.5/accept_ra": "2",
	} {
		if read(sys+key) != want || !strings.Contains(read(root+sysctlFile), key+" = "+want+"\n") {
			t.Errorf("%s is not %s now and at boot", key, want)
		}
	}
	if got := read(root + modulesFile); got != signature+"\nbr_netfilter\n" {
		t.Errorf("modules at boot: %q", got)
	}
}

func TestKeepVersionsSparesWhatIsInUse(t *testing.T) {
	source, binDir, proc := t.TempDir()+"/exe", t.TempDir()+"/bootlet/bin", t.TempDir()
	link, paths := binDir+"/bootlet", map[string]string{}
	for _, content := range []string{"old", "in a pod", "previous", "installed"} {
		write(t, source, content)
		path, err := addVersion(source, binDir)
		testutil.NoError(t, err)
		paths[content] = path
	}
	if err := keepVersions(link, proc, nil); err == nil || len(versions(binDir)) != len(paths) {
		t.Fatalf("with the installed one unknown: %v, and %v are left", err, versions(binDir))
	}
	write(t, binDir+"/bootlet-notes/text", "the user's")
	testutil.NoError(t, useVersion(paths["installed"], link))
	testutil.NoError(t, fsutil.Symlink("/mounted/elsewhere/"+versionDirName(paths["in a pod"])+"/bootlet", proc+"/7/exe"))
	testutil.NoError(t, keepVersions(link, proc, []string{paths["previous"]}))
	for content, path := range paths {
		if kept := read(path) == content; kept == (content == "old") {
			t.Errorf("%q is kept: %t", content, kept)
		}
	}
	if read(binDir+"/bootlet-notes/text") == "" {
		t.Error("what is no version was deleted")
	}
}
