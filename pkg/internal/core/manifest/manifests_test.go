package manifest

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestGatedDaemonSets(t *testing.T) {
	all := objects(t, renderFiles(t, testCluster(t)))
	for _, name := range append(names.ControlPlane(), names.Kubelet) {
		spec := find[appsv1.DaemonSet](t, all, "DaemonSet", name).Spec
		pod, update := spec.Template.Spec, spec.UpdateStrategy.RollingUpdate
		container := pod.Containers[0]
		_, placed := pod.NodeSelector[names.ControlPlaneLabel]
		controlPlane, surge := name != names.Kubelet, "25%"
		if controlPlane {
			surge = "1"
		}
		for what, ok := range map[string]bool{
			"names":      container.Name == name && spec.Template.Labels[names.AppLabel] == name,
			"surge":      update.MaxSurge.String() == surge && update.MaxUnavailable.IntValue() == 0,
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

func TestUsersTextStaysText(t *testing.T) {
	const odd = `$(HOST_IP) $(POD_NAME) $$ "a': [b] # {{ .Name }} \n --- é😀` + "\u2028\u00a0 "
	files := renderFiles(t, testCluster(t, func(c *config.Cluster) {
		c.Name, c.Node.Name, c.Network.DNSDomain = "no", "1e3", "true"
		c.Node.Taints = []corev1.Taint{{Key: "null", Effect: corev1.TaintEffectNoSchedule}}
		c.Kubelet.ExtraArgs = []string{"--provider-id=" + odd}
		c.Etcd.ExtraArgs = []string{"--initial-cluster-token=" + odd}
		c.APIServer.ExtraArgs = []string{"--oidc-username-prefix=" + odd}
		c.APIServer.ExtraVolumes = []config.Volume{{Name: "on", HostPath: "/srv/" + odd, MountPath: "/data", ReadOnly: true}}
		c.KubeProxy.Config = []byte(`{"hostnameOverride": "a\n---\nb: \"c\"", "conntrack": {"min": 1048576}}`)
	}))
	all := objects(t, files)
	api := find[appsv1.DaemonSet](t, all, "DaemonSet", names.APIServer).Spec.Template.Spec
	wantFlags(t, api, "--oidc-username-prefix="+odd)
	wantFlags(t, staticPod(t, files, "etcd").Spec, "--initial-cluster-token="+odd, "--name=1e3")
	wantFlags(t, find[appsv1.DaemonSet](t, all, "DaemonSet", names.Kubelet).Spec.Template.Spec, "--provider-id="+odd)
	if got := api.Volumes[len(api.Volumes)-1].HostPath.Path; got != "/srv/"+odd ||
		!mounts(api.Containers[0], "/data", true) {
		t.Errorf("the volume is %q, in %v", got, api.Containers[0].VolumeMounts)
	}
	tolerations := find[appsv1.Deployment](t, all, "Deployment", "coredns").Spec.Template.Spec.Tolerations
	wanted := corev1.Toleration{Key: "null", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	if !slices.Contains(tolerations, wanted) {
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
		files := renderFiles(t, c)
		used := []string{staticPod(t, files, "etcd").Spec.Containers[0].Image}
		for _, object := range objects(t, files) {
			containers, _, _ := unstructured.NestedSlice(object.Object, "spec", "template", "spec", "containers")
			for _, container := range containers {
				used = append(used, container.(map[string]any)["image"].(string))
			}
		}
		slices.Sort(used)
		listed := Images(c)
		if listed[0] != PauseImage(c) || !slices.Equal(slices.Compact(used), slices.Sorted(slices.Values(listed))) {
			t.Errorf("listed %v, used %v", listed, used)
		}
	}
}

func TestLeastRights(t *testing.T) {
	files := renderFiles(t, testCluster(t))
	for path, text := range files {
		if !strings.HasPrefix(path, ManifestsDir+"/") {
			continue
		}
		for _, word := range []string{"system:masters", `"*"`, "PRIVATE KEY"} {
			if strings.Contains(text, word) {
				t.Errorf("%s holds %s", path, word)
			}
		}
	}
	all := objects(t, files)
	for _, object := range all {
		if role, _, _ := unstructured.NestedString(object.Object, "roleRef", "name"); role == "cluster-admin" {
			subjects, _, _ := unstructured.NestedSlice(object.Object, "subjects")
			if len(subjects) != 1 || subjects[0].(map[string]any)["name"] != names.AdminsGroup {
				t.Errorf("%s gives cluster-admin to %v", object.GetName(), subjects)
			}
		}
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
