package recovery

import (
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

func renderedSets(t *testing.T) (sets []*appsv1.DaemonSet) {
	t.Helper()
	cluster := config.Cluster{Node: config.Node{Name: "node-1", Addresses: []string{"192.0.2.10"}}}
	cluster.Default(config.Host{})
	objects, err := manifest.Objects(cluster, nil)
	for _, object := range objects {
		if object.GetKind() == "DaemonSet" && slices.Contains(names.ControlPlane(), object.GetName()) {
			sets = append(sets, new(appsv1.DaemonSet))
			err = errors.Join(err, k8sruntime.DefaultUnstructuredConverter.FromUnstructured(object.Object, sets[len(sets)-1]))
		}
	}
	if err != nil || len(sets) != len(names.ControlPlane()) {
		t.Fatal(len(sets), err)
	}
	return sets
}

// checkpointOf is what an agent keeps of the DaemonSet's pod.
func checkpointOf(t *testing.T, set *appsv1.DaemonSet) *corev1.Pod {
	t.Helper()
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{HostIP: "192.0.2.10"}}
	pod.Name, pod.Namespace, pod.Spec.NodeName = set.Name+"-abcde", set.Namespace, "node-1"
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: set.Name, Controller: new(true)}}
	details := cri.Details{Env: []string{"KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443"}}
	taken, err := podcopy.FromPod(pod, podcopy.Source{
		KubeletRoot: t.TempDir(), Containers: map[string]podcopy.Container{set.Name: {Details: details}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return taken.Pod
}

func TestACheckpointGivesBackTheDaemonSetWithItsEdits(t *testing.T) {
	for _, rendered := range renderedSets(t) {
		edited := rendered.DeepCopy()
		pod := &edited.Spec.Template.Spec
		pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = "example.com/own:1", corev1.PullIfNotPresent
		pod.Containers[0].Command = append(pod.Containers[0].Command, "--v=4")
		pod.Containers = append(pod.Containers, corev1.Container{
			Name: "sidecar", Image: "example.com/sidecar:1", ImagePullPolicy: corev1.PullIfNotPresent,
			VolumeMounts: []corev1.VolumeMount{{Name: "logs", MountPath: "/logs"}},
		})
		logs := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/log"}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "logs", VolumeSource: logs})

		checkpoint := checkpointOf(t, edited)
		renderedBefore, checkpointBefore := rendered.DeepCopy(), checkpoint.DeepCopy()
		got := fromCheckpoint(rendered, checkpoint)
		slices.Sort(got.Spec.Template.Spec.Containers[0].Command)
		slices.Sort(pod.Containers[0].Command)
		if !equality.Semantic.DeepEqual(got, edited) {
			t.Errorf("got\n%v\nwant\n%v", got.Spec.Template.Spec.String(), pod.String())
		}
		if !equality.Semantic.DeepEqual(rendered, renderedBefore) || !equality.Semantic.DeepEqual(checkpoint, checkpointBefore) {
			t.Errorf("%s: an argument has changed", rendered.Name)
		}
	}
}

func TestOnlyAPodThatNeedsNoAPICanBeStatic(t *testing.T) {
	rendered := renderedSets(t)[0].Spec.Template.Spec
	if needsAPI(rendered) {
		t.Error("the rendered pod needs the API")
	}
	for name, edit := range map[string]func(*corev1.PodSpec){
		"an account": func(p *corev1.PodSpec) { p.ServiceAccountName = "own" },
		"a volume": func(p *corev1.PodSpec) {
			p.Volumes[0].VolumeSource = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}
		},
		"a variable": func(p *corev1.PodSpec) {
			p.Containers[0].Env[0].ValueFrom = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}
		},
		"envFrom": func(p *corev1.PodSpec) { p.Containers[0].EnvFrom = make([]corev1.EnvFromSource, 1) },
	} {
		pod := rendered.DeepCopy()
		edit(pod)
		if !needsAPI(*pod) {
			t.Errorf("a pod with %s passes", name)
		}
	}
}
