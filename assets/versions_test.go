package assets

import (
	"strings"
	"testing"
)

func TestEveryMinorIsComplete(t *testing.T) {
	wanted := []string{DefaultVersion()}
	for _, release := range versions().Minors {
		wanted = append(wanted, "v"+release.Minor+".0", release.Minor+".0-rc.1")
	}
	for _, version := range wanted {
		r, err := ForVersion(version)
		if err != nil || r.Kubernetes != strings.TrimPrefix(version, "v") || r.Etcd == "" || r.CoreDNS == "" || r.Pause == "" || r.CNIPlugins == "" {
			t.Errorf("%s gives %+v, %v", version, r, err)
		}
	}
}

func TestForVersionRefuses(t *testing.T) {
	for version, want := range map[string]string{
		"1.34": "not a full version", "latest": "not a full version", "1.34.03": "not a full version", "1.34.3/..": "not a full version",
		"1.3.4": "not supported", "2.0.0": "not supported",
	} {
		if _, err := ForVersion(version); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", version, err, want)
		}
	}
}
