package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestEverySettingIsChangeableOrFixed(t *testing.T) {
	listed := slices.AppendSeq(changeableSettings(), maps.Keys(fixedSettings()))
	for _, f := range fieldsOf(&config.Cluster{}) {
		if i := slices.Index(listed, f.path); i >= 0 {
			listed = slices.Delete(listed, i, i+1)
		} else {
			t.Errorf("add %s to changeable or to fixed", f.path)
		}
	}
	if len(listed) > 0 {
		t.Errorf("listed twice, or no setting: %v", listed)
	}
}

// byFlags sets what a file need not repeat.
func byFlags(c *config.Cluster) {
	c.Name, c.Endpoint, c.ImageRepository = "prod", "api.example.com", "mirror.example.com"
	c.ReleaseURL, c.CNIReleaseURL = "https://me:hunter2@example.com/k8s", "https://example.com/cni"
	c.Network = config.Network{PodCIDRs: []string{"10.8.0.0/16"}, DNSDomain: "prod.local"}
	c.Node.Labels = map[string]string{"rack": "a"}
	c.Etcd.External = &config.ExternalEtcd{Endpoints: []string{"https://etcd.example.com"}, CAFile: "/ca", CertFile: "/crt", KeyFile: "/key"}
}

func TestReconfigure(t *testing.T) {
	current := testCluster(byFlags, func(c *config.Cluster) { c.Admission, c.APIServer.ExtraArgs = config.AdmitManual, []string{"--v=1"} })
	const kept = `"admission": "manual", "apiServer": {"extraArgs": ["--v=1"]}`
	for file, want := range map[string][]string{
		string(testutil.Must(json.Marshal(current))): nil,
		`{` + kept + `}`: nil,
		`{` + kept + `, "endpoint": "api.example.com", "node": {"name": "node-1"}, ` +
			`"network": {"dnsDomain": "prod.local"}, "kubelet": {"config": {}}}`: nil,
		`{}`: {"apiServer.extraArgs: - --v=1"},
		`{` + kept + `, "kubernetesVersion": "v1.34.3", "extraSANs": ["a.example.com"], "certificates": {"leafLifetime": "48h"}}`: {
			"kubernetesVersion: 1.33.4 -> 1.34.3", "extraSANs: + a.example.com", "certificates.leafLifetime: 8760h0m0s -> 48h0m0s",
		},
	} {
		after, err := Reconfigure(current, []byte(file))
		if got := Diff(current, after); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %q, %v", file, got, err)
		}
	}
}

func TestReconfigureRefusesAllAtOnce(t *testing.T) {
	own := func(c *config.Cluster) {
		c.CoreDNS.Disabled, c.Kubelet.Config = true, []byte(`{"maxPods":50,"cpuCFSQuota":true}`)
	}
	for _, test := range []struct {
		current edit
		file    string
		want    []string
	}{
		{own, `{"coreDNS": {"disabled": true}, "kubelet": {"config": {"cpuCFSQuota": true, "maxPods": 50}}}`, nil},
		{own, `{}`, nil},
		{own, `{"coreDNS": {"disabled": "yes"}, "kubelet": []}`, []string{
			"coreDNS.disabled: expected true or false", "kubelet: expected a mapping",
		}},
		{byFlags, `{"title": "x", "name": "Not Valid", "releaseURL": "https://me:hunter3@example.com", ` +
			`"node": {"labels": {"rack": "b"}}, "extraSANs": ["a b"]}`, []string{
			"title: unknown field", "name: cannot change", "leave it out", "releaseURL: cannot change", "leave it out",
			"node.labels: cannot change", "leave it out", "extraSANs[0]:",
		}},
		{byFlags, `{"kind": "Pod"}`, []string{"kind: cannot change", "set it to Cluster"}},
		{own, `[]`, []string{"expected a mapping"}},
		{own, ``, []string{"the Cluster file: it is empty"}},
		{own, strings.Repeat(" ", config.MaxSize+1), []string{"the Cluster file is larger than the limit of 1 MiB"}},
	} {
		_, err := Reconfigure(testCluster(test.current), []byte(test.file))
		var lines []string
		if err != nil {
			lines = strings.Split(err.Error(), "\n")
		}
		if !slices.EqualFunc(lines, test.want, strings.HasPrefix) || strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("%.200s gives\n%v", test.file, err)
		}
	}
}

func TestReconfigureWithTheFieldsOfALoadedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	text := "\ufeffapiVersion: bootlet.io/v1alpha1\r\nkind: Cluster\r\nscheduler:\r\n  extraArgs: [--v=2]\r\n"
	testutil.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	fields := testutil.Must(json.Marshal(testutil.Must(config.Load(path))))
	current := testCluster(byFlags)
	after := testutil.Must(Reconfigure(current, fields))
	if got := Diff(current, after); !slices.Equal(got, []string{"scheduler.extraArgs: + --v=2"}) {
		t.Errorf("got %q", got)
	}
}

func TestDiff(t *testing.T) {
	args := func(flags ...string) config.Cluster { return config.Cluster{Kubelet: config.Kubelet{ExtraArgs: flags}} }
	proxy := func(text string) config.Cluster {
		return config.Cluster{KubeProxy: config.KubeProxy{Config: []byte(text)}}
	}
	for _, test := range []struct {
		before, after config.Cluster
		want          []string
	}{
		{args("--a", "--b"), args("--b", "--a"), []string{"kubelet.extraArgs: reordered"}},
		{args("--a"), args("--a", "--a"), []string{"kubelet.extraArgs: + --a"}},
		{
			args("--db-Password=old"), args("--db-Password=new"),
			[]string{"kubelet.extraArgs: - --db-Password=***", "kubelet.extraArgs: + --db-Password=***"},
		},
		{args(), args("--url=https://me:a/b@c@example.com/x"), []string{"kubelet.extraArgs: + --url=https://***@example.com/x"}},
		{args(), args("--x=" + strings.Repeat("é", 500)), []string{"kubelet.extraArgs: + --x=" + strings.Repeat("é", 116) + "..."}},
		{config.Cluster{}, config.Cluster{ReleaseURL: "https://hunter2@example.com"}, []string{"releaseURL: unset -> https://***@example.com"}},
		{proxy(`{"mode": "ipvs", "conntrack": {"min": 1}}`), proxy(`{"conntrack":{"min":1048576},"hostnameOverride":"a\nb"}`), []string{
			"kubeProxy.config.conntrack.min: 1 -> 1048576", "kubeProxy.config.hostnameOverride: unset -> a b",
			"kubeProxy.config.mode: ipvs -> unset",
		}},
	} {
		if got := Diff(test.before, test.after); !slices.Equal(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
	if got := Diff(args(), args(slices.Repeat([]string{"--a"}, 205)...)); len(got) != 201 || got[200] != "and 5 more" {
		t.Errorf("a long diff has %d lines", len(got))
	}
}

func TestACompleteFileChangesExactlyWhatIsEdited(t *testing.T) {
	current := testCluster(byFlags, func(c *config.Cluster) {
		c.Profile, c.Addons, c.CoreDNS.Disabled = config.Standard, []string{config.MetricsServer}, true
		c.Kubelet.Config, c.Admission = []byte(`{"maxPods":50}`), config.AdmitManual
	})
	for want, change := range map[string]edit{
		"":                                    func(*config.Cluster) {},
		"addons: - metrics-server":            func(c *config.Cluster) { c.Addons = nil },
		"coreDNS.disabled: true -> unset":     func(c *config.Cluster) { c.CoreDNS.Disabled = false },
		"admission: manual -> automatic":      func(c *config.Cluster) { c.Admission = "" },
		"kubelet.config.maxPods: 50 -> unset": func(c *config.Cluster) { c.Kubelet.Config = nil },
	} {
		shown := CompleteFile(current)
		change(&shown)
		next := testutil.Must(Reconfigure(current, testutil.Must(FileFor(shown, func(string) bool { return false }))))
		if got := strings.Join(Diff(current, next), "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
