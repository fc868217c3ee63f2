package versions

import (
	"slices"
	"strings"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

func TestEveryMinorIsComplete(t *testing.T) {
	wanted := []string{DefaultVersion()}
	for _, release := range readVersionTable().Minors {
		wanted = append(wanted, "v"+release.Minor+".0", release.Minor+".0-rc.1")
	}
	for _, version := range wanted {
		r, err := ForVersion(version)
		tags := []string{r.Etcd, r.CoreDNS, r.Pause, r.CNIPlugins}
		if err != nil || r.Kubernetes != strings.TrimPrefix(version, "v") || slices.Contains(tags, "") {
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

func TestEachMinorFollowsTheOneBeforeAndHasItsPatch(t *testing.T) {
	releases := Releases()
	for i, release := range releases {
		if found, err := ForVersion(release.Patch); err != nil || found != release {
			t.Errorf("the patch of %+v gives %+v, %v", release, found, err)
		}
		if want := utilversion.MustParse(releases[0].Minor).AddMinor(uint(i)).String(); release.Minor != want {
			t.Errorf("%s stands where %s should", release.Minor, want)
		}
	}
}

func TestFlagsThatAVersionLacks(t *testing.T) {
	for _, test := range []struct{ version, program, name, value, want string }{
		{"1.32.3", "kube-apiserver", "cloud-provider", "external", ""},
		{"1.33.0", "kube-apiserver", "cloud-provider", "external", "kube-apiserver 1.33.0 has no --cloud-provider, which was removed in 1.33"},
		{"v1.34.3", "kube-apiserver", "cloud-config", "", "removed in 1.33"},
		{"1.34.3", "kube-controller-manager", "cloud-provider", "external", ""},
		{"1.33.4", "kubelet", "cloud-config", "", ""},
		{"1.34.3", "kubelet", "cloud-config", "", "removed in 1.34"},
		{"1.32.3", "kube-apiserver", "coordinated-leadership-retry-period", "", "new in 1.34"},
		{"1.34.0", "kube-apiserver", "coordinated-leadership-retry-period", "", ""},
		{"1.32.3", "kubelet", "feature-gates", "CPUManager=true", ""},
		{"1.33.4", "kubelet", "feature-gates", "CPUManagerPolicyOptions=true,ElasticIndexedJob=true", ""},
		{
			"1.34.3", "kube-scheduler", "feature-gates", "A=true, AppArmor=true,kube:ElasticIndexedJob=true",
			"AppArmor (removed in 1.33) or ElasticIndexedJob (removed in 1.34)",
		},
		{"1.34.3", "kubelet", "node-labels", "AppArmor=true", ""},
	} {
		flags, err := FlagsOf(test.version)
		if err != nil {
			t.Fatal(err)
		}
		err = flags.Check(test.program, test.name, test.value)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v gives %v", test, err)
		}
	}
}
