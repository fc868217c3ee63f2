package upgrade

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestPath(t *testing.T) {
	for _, test := range []struct{ from, to, via, want, refusal string }{
		{from: "1.32.3", to: "1.34.3", want: "1.33.4 1.34.3"},
		{from: "v1.32.0", to: "v1.34.1", via: "v1.33.9 1.33.9", want: "1.33.9 1.34.1"},
		{from: "1.32.3", to: "1.33.0-rc.1", want: "1.33.0-rc.1"},
		{from: "1.34.3", to: "1.34.3", want: "1.34.3"},
		{from: "1.34.3", to: "1.34.0", want: "1.34.0"},
		{from: "1.34.0", to: "1.33.9", refusal: "cannot go back"},
		{from: "1.31.9", to: "1.32.3", refusal: "1.31.9 is not supported"},
		{from: "1.34.3", to: "1.99.0", refusal: "1.99.0 is not supported"},
		{from: "1.33.4", to: "1.34", refusal: "not a full version"},
		{from: "1.32.3", to: "1.34.3", via: "1.32.9", refusal: "1.32.9 is not on the way"},
		{from: "1.32.3", to: "1.34.3", via: "1.34.0", refusal: "1.34.0 is not on the way"},
		{from: "1.32.3", to: "1.34.3", via: "1.33", refusal: "not a full version"},
		{from: "1.32.3", to: "1.34.3", via: "1.33.1 1.33.2", refusal: "same minor"},
	} {
		path, err := Path(test.from, test.to, strings.Fields(test.via))
		if strings.Join(path, " ") != test.want {
			t.Errorf("%+v gives %v, %v", test, path, err)
		}
		if test.refusal != "" {
			wantError(t, err, "from "+test.from+" to "+test.to, test.refusal)
		}
	}
}

func TestAPathSkipsNoMinorAndUsesEveryVia(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 1))
	draw := func() (int, string) {
		minor := 32 + random.IntN(3)
		return minor, fmt.Sprintf("1.%d.%d", minor, random.IntN(12))
	}
	for range 200 {
		first, from := draw()
		last, to := draw()
		var via []string
		possible := first <= last
		minor, version := draw()
		if random.IntN(2) == 0 {
			via, possible = []string{version}, first < minor && minor < last
		}
		path, err := Path(from, to, via)
		good := (err == nil) == possible
		if good && possible {
			good = len(path) == max(1, last-first) && path[len(path)-1] == to && (via == nil || slices.Contains(path, via[0]))
			for i, hop := range path {
				good = good && strings.HasPrefix(hop, fmt.Sprintf("1.%d.", min(first+1+i, last)))
			}
		}
		if !good {
			t.Fatalf("%s to %s through %v gives %v, %v", from, to, via, path, err)
		}
	}
}

func TestCheckSkew(t *testing.T) {
	type versions = map[string]string
	for _, test := range []struct {
		pools, kubelets versions
		want            []string
	}{
		{pools: versions{"gpu": "1.31.0"}, kubelets: versions{"follows": "v1.30.2", "registered": ""}},
		{pools: versions{"gpu": "1.30.2"}, want: []string{"pool gpu: kubelet 1.30.2", "1.34.3", "--pool gpu"}},
		{pools: versions{"new": "1.34.0", "odd": ""}, want: []string{"pool new: kubelet 1.34.0 is newer", "pool odd"}},
		{kubelets: versions{"b": "v1.29.0", "a": "v1.29.0", "c": "v1.32.3"}, want: []string{"node a and 1 more: kubelet 1.29.0", "1.33.4"}},
	} {
		wantError(t, CheckSkew([]string{"1.33.4", "1.34.3"}, test.pools, test.kubelets), test.want...)
	}
}

func TestCheckFlags(t *testing.T) {
	for _, test := range []struct {
		version, set, container, args string
		want                          []string
	}{
		{"1.32.3", "kube-apiserver", "kube-apiserver", "--cloud-provider=external", nil},
		{
			"1.33.4", "kube-apiserver", "kube-apiserver", "--cloud-provider external --cloud_config=/c",
			[]string{"--cloud-provider", "--cloud-config", "edit ds kube-apiserver"},
		},
		{"1.33.4", "kube-apiserver", "sidecar", "--cloud-provider=external", nil},
		{"1.34.3", "kube-controller-manager", "kube-controller-manager", "--cloud-provider=external", nil},
		{
			"1.34.3", "kube-proxy", "kube-proxy", "--feature-gates KubeProxyDrainingTerminatingNodes=true",
			[]string{"no feature gate KubeProxyDrainingTerminatingNodes"},
		},
		{"1.34.3", "kubelet-pool-gpu", "kubelet", "--register-schedulable", []string{"kubelet 1.34.3 has no --register-schedulable"}},
		{"1.99.0", "kubelet", "kubelet", "", []string{"not supported"}},
	} {
		var set appsv1.DaemonSet
		set.Name = test.set
		set.Spec.Template.Spec.Containers = []corev1.Container{
			{Name: test.container, Command: []string{"run", "--"}, Args: strings.Fields(test.args)},
		}
		wantError(t, CheckFlags(test.version, set), test.want...)
	}
}
