package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

// Room is what a kubelet's settings leave for pods.
type Room struct {
	MaxPods int
	// Reserved is taken from the node's capacity.
	Reserved corev1.ResourceList
}

// RoomOf reads the config, --max-pods and --eviction-hard. A trial finds what this misses.
func RoomOf(args []string, config json.RawMessage) Room {
	const defaultMaxPods = 110
	var c kubeletv1beta1.KubeletConfiguration
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	flag, _ := Flags(args).Get("max-pods")
	byFlag, _ := strconv.Atoi(flag)
	room := Room{MaxPods: cmp.Or(byFlag, int(c.MaxPods), defaultMaxPods), Reserved: corev1.ResourceList{}}
	thresholds := Settings{args, config}.evictionHard()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var sum resource.Quantity
		for _, text := range []string{c.KubeReserved[string(name)], c.SystemReserved[string(name)], thresholds[string(name)+".available"]} {
			if amount, err := resource.ParseQuantity(text); err == nil {
				sum.Add(amount)
			}
		}
		room.Reserved[name] = sum
	}
	return room
}
