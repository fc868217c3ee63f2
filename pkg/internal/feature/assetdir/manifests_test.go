package assetdir

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// wantFlags looks at the command as the process gets it, after the kubelet's expansion.
func wantFlags(t *testing.T, pod corev1.PodSpec, flags ...string) {
	t.Helper()
	container, env := pod.Containers[0], map[string]string{}
	for _, variable := range container.Env {
		env[variable.Name] = variable.Value
	}
	var argv []string
	for _, arg := range slices.Concat(container.Command, container.Args) {
		argv = append(argv, cmdline.Expand(arg, env))
	}
	for _, flag := range flags {
		if !slices.Contains(argv, flag) {
			t.Errorf("no %q in %q", flag, argv)
		}
	}
}

// checkFilesExist wants each file that a flag names both rendered and mounted.
func checkFilesExist(t *testing.T, dir string, pod corev1.PodSpec) {
	t.Helper()
	container := pod.Containers[0]
	for _, flag := range container.Command {
		_, path, _ := strings.Cut(flag, "=")
		if !strings.HasPrefix(path, nodestate.KubernetesDir) {
			continue
		}
		read(t, dir, strings.NewReplacer(nodestate.PKIDir, TLSDir, nodestate.KubernetesDir, AuthDir).Replace(path))
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.ReadOnly && strings.HasPrefix(path+"/", m.MountPath+"/")
		}) {
			t.Errorf("%s cannot see %s", container.Name, path)
		}
	}
}

func TestTemporaryPodsRunTheDaemonSetsCommands(t *testing.T) {
	dir := rendered(t, testCluster(t))
	all := objects(t, dir)
	checkFilesExist(t, dir, staticPod(t, dir, "etcd").Spec)
	for _, name := range names.ControlPlane() {
		hosted := find[appsv1.DaemonSet](t, all, "DaemonSet", name).Spec.Template.Spec
		pod := staticPod(t, dir, names.TemporaryPrefix+name)
		container := pod.Spec.Containers[0]
		if name != names.APIServer {
			isTemporary := func(flag string) bool {
				return cmdline.FlagName(flag) == "leader-elect-retry-period" || flag == "--secure-port=0"
			}
			container.Command = slices.DeleteFunc(container.Command, isTemporary)
		}
		for what, ok := range map[string]bool{
			"identity":  pod.Name == names.TemporaryPrefix+name && pod.UID != "",
			"command":   slices.Equal(container.Command, cmdline.WithoutShutdownDelay(hosted.Containers[0].Command)),
			"proof":     slices.Contains(container.Env, corev1.EnvVar{Name: names.ProvenEnv, Value: "true"}),
			"markers":   mounts(container, nodestate.TestedCommandsDir, false),
			"metadata":  pod.Labels[names.AppLabel] == "" && pod.Annotations[names.CheckpointAnnotation] == "",
			"placement": pod.Spec.NodeSelector == nil && pod.Spec.ReadinessGates == nil,
		} {
			if !ok {
				t.Errorf("%s: wrong %s", name, what)
			}
		}
		checkFilesExist(t, dir, pod.Spec)
		checkFilesExist(t, dir, hosted)
	}
}

func TestAddressFamilies(t *testing.T) {
	for _, test := range []struct {
		addresses                   []string
		host, family, pods, service string
	}{
		{[]string{"192.0.2.10"}, "192.0.2.10", "IPv4", "10.244.0.0/16", "10.96.0.10"},
		{[]string{"2001:db8::"}, "[2001:db8::]", "IPv6", "fd00:10:244::/56", "fd00:10:96::a"},
		{[]string{"2001:db8::10", "192.0.2.10"}, "[2001:db8::10]", "IPv6", "fd00:10:244::/56,10.244.0.0/16", "fd00:10:96::a"},
	} {
		dir := rendered(t, testCluster(t, func(c *config.Cluster) { c.Node.Addresses = test.addresses }))
		all := objects(t, dir)
		wantFlags(t, staticPod(t, dir, "etcd").Spec,
			"--listen-client-urls=https://127.0.0.1:2379,https://"+test.host+":2379", "--initial-cluster=node-1=https://"+test.host+":2380")
		wantFlags(t, staticPod(t, dir, "bootstrap-kube-apiserver").Spec, "--advertise-address="+test.addresses[0])
		wantFlags(t, staticPod(t, dir, "bootstrap-kube-controller-manager").Spec, "--cluster-cidr="+test.pods)

		slice := find[discoveryv1.EndpointSlice](t, all, "EndpointSlice", "kubernetes")
		if string(slice.AddressType) != test.family || len(slice.Endpoints) > 0 {
			t.Errorf("the API's endpoints are %v", slice)
		}
		if got := find[corev1.Service](t, all, "Service", "kube-dns").Spec.ClusterIP; got != test.service {
			t.Errorf("DNS is at %s", got)
		}
		for want, text := range map[string]string{
			"127.0.0.1:6444":    find[corev1.ConfigMap](t, all, "ConfigMap", "kube-proxy").Data["kubeconfig.conf"],
			test.host + ":6443": string(read(t, dir, "auth/admin.conf")),
		} {
			kubeconfig, err := clientcmd.Load([]byte(text))
			testutil.NoError(t, err)
			if got := kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster].Server; got != "https://"+want {
				t.Errorf("the server is %s, not %s", got, want)
			}
		}
	}
}

func TestManifestsHoldNoPrivateKey(t *testing.T) {
	for path, text := range contents(t, filepath.Join(rendered(t, testCluster(t)), manifest.ManifestsDir)) {
		if strings.Contains(text, "PRIVATE KEY") {
			t.Errorf("%s holds a private key", path)
		}
	}
}
