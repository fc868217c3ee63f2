package manifest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestManifestCarriesAUIDOfContentAndNode(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Args: []string{"yes", "a: b\n# c"}}}}}
	manifest, err := MarshalStaticPod(pod, "one")
	if err != nil {
		t.Fatal(err)
	}
	read := &corev1.Pod{}
	if err := yaml.UnmarshalStrict(manifest, read); err != nil || read.Kind != "Pod" || read.APIVersion != "v1" {
		t.Fatalf("%v\n%s", err, manifest)
	}
	uid := StaticPodUID(pod, "one")
	if string(read.UID) != uid || StaticPodUID(read, "one") != uid || pod.UID != "" {
		t.Errorf("the uid %s does not survive a round trip, or the argument was changed:\n%s", uid, manifest)
	}
	read.Spec.HostNetwork = true
	if StaticPodUID(pod, "two") == uid || StaticPodUID(read, "one") == uid {
		t.Error("another node or another spec has the same uid")
	}
}
