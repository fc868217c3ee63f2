package kubeletconfig

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

func TestLoad(t *testing.T) {
	const kind = "kind: KubeletConfiguration\n"
	for name, c := range map[string]struct {
		files map[string]string
		// Each is part of the config, or of the error.
		want []string
	}{
		"as Windows saves it": {
			map[string]string{"main": "\ufeffkind: KubeletConfiguration\r\nfuture: 9007199254740993\r\n"},
			[]string{`"future":9007199254740993`},
		},
		"relative paths": {
			map[string]string{"main": kind + "staticPodPath: pods\nresolvConf: ''\nauthentication: {x509: {clientCAFile: ca.crt}}"},
			[]string{`"staticPodPath":"DIR/pods"`, `"clientCAFile":"DIR/ca.crt"`, `"resolvConf":""`},
		},
		"drop-ins in order": {
			map[string]string{
				"main": kind + "maxPods: 1\nport: 1", "d/1.conf": kind + "maxPods: 2", "d/2/a.conf": kind + "maxPods: 3", "d/3.conf~": "junk",
			},
			[]string{`"maxPods":3`, `"port":1`},
		},
		"default thresholds stay": {
			map[string]string{"main": kind, "d/1.conf": kind + "evictionHard: {memory.available: 1Gi}"},
			[]string{`"memory.available":"1Gi"`, `"nodefs.available":"10%"`},
		},
		"own thresholds get no defaults": {
			map[string]string{"main": kind + "evictionHard: {pid.available: 1%}", "d/1.conf": kind + "evictionHard: {memory.available: 1Gi}"},
			[]string{`"evictionHard":{"memory.available":"1Gi","pid.available":"1%"}`},
		},
		"an empty file":    {map[string]string{"main": ""}, []string{"DIR/main is no KubeletConfiguration"}},
		"a broken drop-in": {map[string]string{"main": kind, "d/1.conf": "a: [b"}, []string{"DIR/d/1.conf is no KubeletConfiguration"}},
		"a missing file":   {nil, []string{"DIR/main: no such file"}},
	} {
		dir := t.TempDir()
		if err := fsutil.MkdirAll(dir+"/d", 0o755); err != nil {
			t.Fatal(err)
		}
		for file, text := range c.files {
			if err := fsutil.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		config, _, err := Load(cmdline.Flags{"--config=" + dir + "/main", "--config-dir", dir + "/d"})
		got := string(config)
		if err != nil {
			got = err.Error()
		}
		for _, want := range c.want {
			if !strings.Contains(strings.ReplaceAll(got, dir, "DIR"), want) {
				t.Errorf("%s: %s is not in %s", name, want, got)
			}
		}
	}
	if _, _, err := Load(cmdline.Flags{"--v=2"}); err == nil || !strings.Contains(err.Error(), "--config") {
		t.Errorf("with no config: %v", err)
	}
}
