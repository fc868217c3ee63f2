package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// StaticPodUID derives a pod's uid from its content and its node.
func StaticPodUID(pod *corev1.Pod, nodeName string) string {
	content := *pod
	content.TypeMeta, content.UID = metav1.TypeMeta{}, ""
	data, _ := json.Marshal(content) // a Pod always marshals
	sum := sha256.Sum256(append(data, nodeName...))
	return fmt.Sprintf("%x", sum[:16])
}

// MarshalStaticPod returns pod as YAML with an explicit UID. The UID that a kubelet derives by itself differs between minors,
// so a change of kubelet would restart the pod.
func MarshalStaticPod(pod *corev1.Pod, nodeName string) ([]byte, error) {
	static := *pod
	static.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	static.UID = types.UID(StaticPodUID(pod, nodeName))
	return yaml.Marshal(static)
}
