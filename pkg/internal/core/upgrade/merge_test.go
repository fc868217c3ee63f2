package upgrade

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func apiVolumes(volumes ...config.Volume) edit {
	return func(c *config.Cluster) { c.APIServer.ExtraVolumes = volumes }
}

// usersEdits touch nothing that bootlet changes, or touch it in a way that commutes.
func usersEdits() []func(*corev1.PodTemplateSpec, *corev1.Container) {
	type template = *corev1.PodTemplateSpec
	type container = *corev1.Container
	return []func(template, container){
		func(_ template, c container) { c.Command = slices.Insert(c.Command, 5, "--audit-log-maxage", "7") },
		func(_ template, c container) { c.Args = append(c.Args, "--profiling=false") },
		func(_ template, c container) {
			c.Command = slices.DeleteFunc(c.Command, func(flag string) bool { return flag == "--allow-privileged=true" })
		},
		func(_ template, c container) {
			c.Command[slices.Index(c.Command, "--enable-admission-plugins=NodeRestriction")] += ",AlwaysPullImages"
		},
		func(_ template, c container) {
			c.Image = strings.Replace(c.Image, "registry.k8s.io", "mirror.test:5000/k8s", 1)
		},
		func(_ template, c container) { c.Env = append(c.Env, corev1.EnvVar{Name: "GOGC", Value: "50"}) },
		func(_ template, c container) { c.Resources.Requests[corev1.ResourceCPU] = resource.MustParse("2") },
		func(p template, _ container) { p.Annotations["example.com/scrape"] = "true" },
		func(p template, _ container) { p.Spec.Tolerations = []corev1.Toleration{{Key: "own"}} },
		func(p template, c container) {
			p.Spec.Volumes = slices.Insert(p.Spec.Volumes, 0, corev1.Volume{Name: "own"})
			c.VolumeMounts = slices.Insert(c.VolumeMounts, 0, corev1.VolumeMount{Name: "own", MountPath: "/own"})
		},
		func(p template, _ container) {
			sidecar := corev1.Container{Name: "sidecar", Image: "side.test/car:v1.33.4", Args: []string{"--v=1"}}
			p.Spec.Containers = slices.Insert(p.Spec.Containers, 0, sidecar)
		},
	}
}

func TestEditingThenMergingIsMergingThenEditing(t *testing.T) {
	moved := config.Volume{Name: "moved", HostPath: "/a", MountPath: "/moved"}
	oldFlags := func(c *config.Cluster) { c.APIServer.ExtraArgs = []string{"--v=1", "--gone"} }
	before := testCluster(apiVolumes(moved, config.Volume{Name: "gone", HostPath: "/gone"}), oldFlags)
	moved.HostPath, moved.ReadOnly = "/b", true
	newFlags := func(c *config.Cluster) { c.APIServer.ExtraArgs = []string{"--v=2", "--new"} }
	after := testCluster(newer, apiVolumes(moved, config.Volume{Name: "new", HostPath: "/new"}), newFlags)
	change, edits := changeOf(before, after, "DaemonSet", names.APIServer), usersEdits()

	random := rand.New(rand.NewPCG(7, 3))
	for range 60 {
		live, want := stored(change.before), stored(change.after)
		chosen := random.Perm(len(edits))[:random.IntN(len(edits)+1)]
		for _, set := range []*appsv1.DaemonSet{live, want} {
			for _, i := range chosen {
				containers := set.Spec.Template.Spec.Containers
				edits[i](&set.Spec.Template, &containers[len(containers)-1])
			}
		}
		// The API server has yet to default the new volume.
		volumes := want.Spec.Template.Spec.Volumes
		volumes[len(volumes)-1].HostPath.Type = nil
		if got := mergeInto(t, change, live); !equality.Semantic.DeepEqual(got, want) {
			t.Fatalf("edits %v give\n%s\nwant\n%s", chosen, testutil.Must(json.Marshal(got)), testutil.Must(json.Marshal(want)))
		}
	}
}

func TestMergedVolumesStayValid(t *testing.T) {
	type pod = *corev1.PodSpec
	logs, elsewhere := config.Volume{Name: "logs", HostPath: "/logs"}, config.Volume{Name: "logs", HostPath: "/elsewhere"}
	const own = 3 // bootlet's volumes come first
	remove := func(p pod) {
		p.Volumes, p.Containers[0].VolumeMounts = p.Volumes[:own], p.Containers[0].VolumeMounts[:own]
	}
	for name, test := range map[string]struct {
		before, after edit
		user          func(pod)
		want          string
	}{
		"a sidecar mounts what bootlet removes": {apiVolumes(logs), apiVolumes(), func(p pod) {
			p.Containers = append(p.Containers, corev1.Container{Name: "ship", VolumeMounts: p.Containers[0].VolumeMounts[own:]})
		}, "logs=/logs"},
		"the user removed it": {
			apiVolumes(logs), apiVolumes(config.Volume{Name: "logs", HostPath: "/b", MountPath: "/logs"}), remove, "",
		},
		"bootlet mounts what the user removed": {apiVolumes(logs), apiVolumes(elsewhere), remove, "logs=/elsewhere logs@/elsewhere"},
		"the user gave it another source": {apiVolumes(logs), apiVolumes(elsewhere), func(p pod) {
			p.Volumes[own].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		}, "logs=/elsewhere logs@/elsewhere"},
		"the user had mounted that path": {apiVolumes(), apiVolumes(logs), func(p pod) {
			p.Containers[0].VolumeMounts = append(p.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "bootlet-bin", MountPath: "/logs"})
		}, "logs=/logs logs@/logs"},
	} {
		change := changeOf(testCluster(test.before), testCluster(test.after), "DaemonSet", names.APIServer)
		live := stored(change.before)
		test.user(&live.Spec.Template.Spec)
		merged := mergeInto(t, change, live).Spec.Template.Spec
		var got []string
		for _, volume := range merged.Volumes[own:] {
			got = append(got, volume.Name+"="+volume.HostPath.Path)
			if volume.EmptyDir != nil {
				t.Errorf("%s: two sources", name)
			}
		}
		for _, mount := range merged.Containers[0].VolumeMounts[own:] {
			got = append(got, mount.Name+"@"+mount.MountPath)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestMergeLeavesTheKubeletsVersion(t *testing.T) {
	after := testCluster(newer, func(c *config.Cluster) { c.Kubelet.ExtraArgs, c.ImageRepository = []string{"--v=2"}, "mirror.test" })
	change := changeOf(testCluster(), after, "DaemonSet", names.Kubelet)
	for image, wantImage := range map[string]string{
		"registry.k8s.io/pause:3.10.1": "mirror.test/pause:3.10.1",
		"registry.k8s.io/kubelet:v1":   "registry.k8s.io/kubelet:v1",
	} {
		live, want := stored(change.before), stored(change.before)
		live.Spec.Template.Spec.Containers[0].Image = image
		want.Spec.Template.Spec.Containers[0].Image, want.Spec.Template.Spec.Containers[0].Args = wantImage, []string{"--v=2"}
		if got := mergeInto(t, change, live); !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("got %+v", got.Spec.Template.Spec.Containers)
		}
	}
}

func TestMergeKubeProxysConfig(t *testing.T) {
	after := testCluster(func(c *config.Cluster) { c.KubeProxy.Config = []byte(`{"mode":"nftables"}`) })
	change := changeOf(testCluster(), after, "ConfigMap", "kube-proxy")
	live := convert[corev1.ConfigMap](change.before)
	live.Data["own"] = "kept"
	live.Data["config.conf"] += "ipvs: {syncPeriod: 1m}\nconntrack: {min: 1048576}\n"
	got := mergeInto(t, change, live).Data
	for _, part := range []string{"mode: nftables", "syncPeriod: 1m", "min: 1048576"} {
		if !strings.Contains(got["config.conf"], part) || got["own"] != "kept" {
			t.Errorf("no %q in %v", part, got)
		}
	}
	live.Data["config.conf"] = "a: ["
	_, err := change.Merge(testutil.Must(json.Marshal(live)))
	wantError(t, err, "ConfigMap kube-system/kube-proxy: its config.conf is not")

	change = changeOf(testCluster(), after, "DaemonSet", "kube-proxy")
	set := stored(change.before)
	set.Spec.Template.Annotations = nil
	if len(mergeInto(t, change, set).Spec.Template.Annotations) == 0 {
		t.Error("a DaemonSet that has no hash does not roll")
	}
}

func TestMergeKeepsWhatItDoesNotKnowAndRefusesWhatItCannotChange(t *testing.T) {
	change := changeOf(testCluster(), testCluster(newer), "DaemonSet", names.Scheduler)
	live := string(testutil.Must(json.Marshal(stored(change.before))))
	const unknown = `"future":{"empty":{},"large":9007199254740993}`
	withUnknown := strings.Replace(live, `"image":`, unknown+`,"image":`, 1)
	if merged := testutil.Must(change.Merge([]byte(withUnknown))); !strings.Contains(string(merged), unknown) {
		t.Errorf("got %s", merged)
	}
	const other = "not that one"
	for text, want := range map[string]string{
		"": other, "null": other, "[]": other, `{"metadata":{"name":"kubelet"}}`: other,
		strings.Replace(live, "DaemonSet", "Deployment", 1):                               other,
		strings.Replace(live, fmt.Sprintf(`[{"name":%q`, change.Name), `[{"name":"x"`, 1): "no container named kube-scheduler",
	} {
		_, err := change.Merge([]byte(text))
		wantError(t, err, want)
	}
}
