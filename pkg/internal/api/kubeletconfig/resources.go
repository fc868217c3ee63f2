package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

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

// DiskThresholds lists the free bytes, of a disk of that size, below which a kubelet evicts pods for a signal such as
// nodefs.available. A hard threshold that is not given is taken to be the default one.
func DiskThresholds(args []string, config json.RawMessage, signal string, size int64) []int64 {
	var c struct{ EvictionHard, EvictionSoft map[string]string }
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	byFlag := func(name string) string {
		list, _ := Flags(args).Get(name)
		for item := range strings.SplitSeq(list, ",") {
			if key, value, _ := strings.Cut(item, "<"); strings.TrimSpace(key) == signal {
				return strings.TrimSpace(value)
			}
		}
		return ""
	}
	byDefault := defaultEvictionHard()[signal]
	hard, soft := cmp.Or(byFlag("eviction-hard"), c.EvictionHard[signal], byDefault), cmp.Or(byFlag("eviction-soft"), c.EvictionSoft[signal])
	return []int64{thresholdBytes(hard, size), thresholdBytes(soft, size)}
}

// thresholdBytes is 0 for a threshold that is not set or is switched off, which "100%" does too.
func thresholdBytes(text string, size int64) int64 {
	if number, isPercent := strings.CutSuffix(text, "%"); isPercent && text != "100%" {
		percent, _ := strconv.ParseFloat(number, 64)
		return int64(float64(size) * percent / 100)
	}
	amount, _ := resource.ParseQuantity(text)
	return amount.Value()
}

// Placement spells out the settings on which the CPU and memory managers' state files depend. It is empty while both are off.
func Placement(args []string, config json.RawMessage) string {
	var c kubeletv1beta1.KubeletConfiguration
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	flag := func(name string) string {
		value, _ := Flags(args).Get(name)
		return value
	}
	cpu, memory := cmp.Or(flag("cpu-manager-policy"), c.CPUManagerPolicy), cmp.Or(flag("memory-manager-policy"), c.MemoryManagerPolicy)
	var placement string
	if strings.EqualFold(cpu, "static") {
		placement += fmt.Sprintln("cpu", c.CPUManagerPolicyOptions, c.ReservedSystemCPUs, c.KubeReserved["cpu"], c.SystemReserved["cpu"],
			flag("cpu-manager-policy-options"), flag("reserved-cpus"), flag("kube-reserved"), flag("system-reserved"))
	}
	if strings.EqualFold(memory, "static") {
		reserved, _ := json.Marshal(c.ReservedMemory)
		placement += fmt.Sprintln("memory", string(reserved), flag("reserved-memory"))
	}
	return placement
}
