package recovery

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
)

func TestFlagsThatARecoveryWouldIgnoreAreRefused(t *testing.T) {
	flag := func(name, field string, apply func(*config.Cluster)) config.Setting {
		return config.Setting{Origin: name, Field: field, Apply: apply}
	}
	label := func(value string) config.Setting {
		return flag("--node-label", "node.labels", func(c *config.Cluster) { c.Node.Labels = map[string]string{"zone": value} })
	}
	taint := flag("--node-taint", "node.taints", func(c *config.Cluster) { c.Node.Taints = []corev1.Taint{{Key: "spare"}} })
	rename := flag("--node-name", "node.name", func(c *config.Cluster) { c.Node.Name = "cp-9" })
	socket := flag("--runtime-socket", "node.runtimeSocket", func(c *config.Cluster) { c.Node.RuntimeSocket = "/run/other.sock" })
	for name, c := range map[string]struct {
		backup  string
		flags   []config.Setting
		refused string
	}{
		"the same label":               {"", []config.Setting{label("a")}, ""},
		"another label":                {"", []config.Setting{label("b")}, "--node-label"},
		"a taint":                      {"", []config.Setting{taint}, "--node-taint"},
		"another runtime":              {"", []config.Setting{socket}, "--runtime-socket"},
		"those from a backup":          {"file", []config.Setting{label("b"), socket}, ""},
		"a taint on the backup's Node": {"file", []config.Setting{taint}, "--node-taint"},
		"a taint on a new Node":        {"file", []config.Setting{taint, rename}, ""},
	} {
		r := &recoverer{oldSettings: nodestate.Settings{Name: "cp-1", Labels: map[string]string{"zone": "a"}}}
		r.Backup, r.Sources = c.backup, config.Sources{Base: config.Cluster{Node: config.Node{Name: "cp-1"}}, Flags: c.flags}
		r.Cluster = r.Sources.Base
		for _, setting := range c.flags {
			setting.Apply(&r.Cluster)
		}
		if err := r.refuseUnusedFlags(); (err == nil) != (c.refused == "") || err != nil && !strings.HasPrefix(err.Error(), c.refused) {
			t.Errorf("%s: got %v, want %q refused", name, err, c.refused)
		}
	}
}

func TestABackupWithNoLeaderMustBeNamed(t *testing.T) {
	for _, c := range []struct {
		given               string
		leaderless, refused bool
	}{{"dir", false, false}, {"dir", true, true}, {"dir/newest", true, false}} {
		if err := checkChosenBackup(c.given, "dir/newest", backup.Manifest{Leaderless: c.leaderless}); (err != nil) != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
