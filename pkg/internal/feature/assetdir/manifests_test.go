package assetdir

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	"sigs.k8s.io/yaml"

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

func TestGatedDaemonSets(t *testing.T) {
	all := objects(t, rendered(t, testCluster(t)))
	for _, name := range append(names.ControlPlane(), names.Kubelet) {
		spec := find[appsv1.DaemonSet](t, all, "DaemonSet", name).Spec
		pod, update := spec.Template.Spec, spec.UpdateStrategy.RollingUpdate
		container := pod.Containers[0]
		_, placed := pod.NodeSelector[names.ControlPlaneLabel]
		controlPlane := name != names.Kubelet
		for what, ok := range map[string]bool{
			"names":      container.Name == name && spec.Template.Labels[names.AppLabel] == name,
			"surge":      update.MaxSurge.IntValue() == 1 && update.MaxUnavailable.IntValue() == 0,
			"gate":       slices.Equal(pod.ReadinessGates, []corev1.PodReadinessGate{{ConditionType: names.ProvenGate}}),
			"probes":     container.ReadinessProbe == nil && container.LivenessProbe == nil && container.StartupProbe == nil,
			"network":    pod.HostNetwork && len(container.Ports) == 0,
			"token":      !*pod.AutomountServiceAccountToken,
			"binary":     container.Command[0] == nodestate.Binary && container.VolumeMounts[0].MountPath == nodestate.BinDir,
			"placement":  placed == controlPlane,
			"checkpoint": (spec.Template.Annotations[names.CheckpointAnnotation] == "true") == controlPlane,
			"health":     strings.HasPrefix(spec.Template.Annotations[names.HealthAnnotation], "https://127.0.0.1:") == controlPlane,
		} {
			if !ok {
				t.Errorf("%s: wrong %s", name, what)
			}
		}
	}
}

func TestTemporaryPodsRehearseTheDaemonSets(t *testing.T) {
	dir := rendered(t, testCluster(t))
	all := objects(t, dir)
	checkFilesExist(t, dir, staticPod(t, dir, "etcd").Spec)
	for _, name := range names.ControlPlane() {
		hosted := find[appsv1.DaemonSet](t, all, "DaemonSet", name).Spec.Template.Spec
		pod := staticPod(t, dir, names.TemporaryPrefix+name)
		container := pod.Spec.Containers[0]
		if name != names.APIServer {
			container.Command = slices.DeleteFunc(container.Command, func(flag string) bool { return config.FlagName(flag) == "leader-elect-retry-period" })
		}
		for what, ok := range map[string]bool{
			"identity":  pod.Name == names.TemporaryPrefix+name && pod.UID != "",
			"command":   slices.Equal(container.Command, cmdline.WithoutShutdownDelay(hosted.Containers[0].Command)),
			"proof":     slices.Contains(container.Env, corev1.EnvVar{Name: names.ProvenEnv, Value: "true"}),
			"markers":   mounts(container, nodestate.RehearsedDir, false),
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

func TestUsersTextStaysText(t *testing.T) {
	const odd = `$(HOST_IP) $(POD_NAME) $$ "a': [b] # {{ .Name }} \n --- é😀` + "\u2028\u00a0 "
	dir := rendered(t, testCluster(t, func(c *config.Cluster) {
		c.Name, c.Node.Name, c.Network.DNSDomain = "no", "1e3", "true"
		c.Node.Taints = []corev1.Taint{{Key: "null", Effect: corev1.TaintEffectNoSchedule}}
		c.Kubelet.ExtraArgs = []string{"--provider-id=" + odd}
		c.Etcd.ExtraArgs = []string{"--initial-cluster-token=" + odd}
		c.APIServer.ExtraArgs = []string{"--oidc-username-prefix=" + odd}
		c.APIServer.ExtraVolumes = []config.Volume{{Name: "on", HostPath: "/srv/" + odd, MountPath: "/data", ReadOnly: true}}
		c.KubeProxy.Config = []byte(`{"hostnameOverride": "a\n---\nb: \"c\"", "conntrack": {"min": 1048576}}`)
	}))
	all := objects(t, dir)
	api := find[appsv1.DaemonSet](t, all, "DaemonSet", names.APIServer).Spec.Template.Spec
	wantFlags(t, api, "--oidc-username-prefix="+odd)
	wantFlags(t, staticPod(t, dir, "etcd").Spec, "--initial-cluster-token="+odd, "--name=1e3")
	wantFlags(t, find[appsv1.DaemonSet](t, all, "DaemonSet", names.Kubelet).Spec.Template.Spec, "--provider-id="+odd)
	if got := api.Volumes[len(api.Volumes)-1].HostPath.Path; got != "/srv/"+odd ||
		!mounts(api.Containers[0], "/data", true) {
		t.Errorf("the volume is %q, in %v", got, api.Containers[0].VolumeMounts)
	}
	tolerations := find[appsv1.Deployment](t, all, "Deployment", "coredns").Spec.Template.Spec.Tolerations
	if !slices.Contains(tolerations, corev1.Toleration{Key: "null", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}) {
		t.Errorf("CoreDNS tolerates %v", tolerations)
	}
	var proxy proxyv1alpha1.KubeProxyConfiguration
	testutil.NoError(t, yaml.UnmarshalStrict([]byte(find[corev1.ConfigMap](t, all, "ConfigMap", "kube-proxy").Data["config.conf"]), &proxy))
	if proxy.HostnameOverride != "a\n---\nb: \"c\"" || *proxy.Conntrack.Min != 1<<20 || *proxy.Conntrack.MaxPerCore != 0 {
		t.Errorf("kube-proxy's config is %+v", proxy)
	}
}

func TestImagesAreThoseOfTheManifests(t *testing.T) {
	for _, c := range []config.Cluster{
		testCluster(t), testCluster(t, withoutAddons),
		testCluster(t, func(c *config.Cluster) { c.ImageRepository = "[2001:db8::1]:5000/k8s" }),
	} {
		dir := rendered(t, c)
		used := []string{staticPod(t, dir, "etcd").Spec.Containers[0].Image}
		for _, object := range objects(t, dir) {
			containers, _, _ := unstructured.NestedSlice(object.Object, "spec", "template", "spec", "containers")
			for _, container := range containers {
				used = append(used, container.(map[string]any)["image"].(string))
			}
		}
		slices.Sort(used)
		listed := manifest.Images(c)
		if listed[0] != manifest.PauseImage(c) || !slices.Equal(slices.Compact(used), slices.Sorted(slices.Values(listed))) {
			t.Errorf("listed %v, used %v", listed, used)
		}
	}
}

func TestLeastRights(t *testing.T) {
	dir := rendered(t, testCluster(t))
	for path, text := range contents(t, filepath.Join(dir, manifest.ManifestsDir)) {
		for _, word := range []string{"cluster-admin", "system:masters", `"*"`, "PRIVATE KEY"} {
			if strings.Contains(text, word) {
				t.Errorf("%s holds %s", path, word)
			}
		}
	}
	all := objects(t, dir)
	for _, object := range all {
		rules, _, _ := unstructured.NestedSlice(object.Object, "rules")
		for _, rule := range rules {
			resources, _, _ := unstructured.NestedStringSlice(rule.(map[string]any), "resources")
			only, _, _ := unstructured.NestedStringSlice(rule.(map[string]any), "resourceNames")
			onlySettings := slices.Equal(only, []string{names.SettingsSecret}) || object.GetNamespace() == "bootlet-operations"
			if slices.Contains(resources, "secrets") && (object.GetName() != "bootlet:controller" || !onlySettings) {
				t.Errorf("%s %s reaches Secrets: %v", object.GetKind(), object.GetName(), rule)
			}
		}
	}
	for _, name := range []string{names.RoutesConfigMap, names.LeadersConfigMap} {
		if data := find[corev1.ConfigMap](t, all, "ConfigMap", name).Data; data != nil {
			t.Errorf("%s claims data: %v", name, data)
		}
	}
}
