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

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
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
	byFlag, _ := strconv.Atoi(cmdline.Flags(args).Value("max-pods"))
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
	var c struct{ EvictionSoft map[string]string }
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	hard := cmp.Or(Settings{args, config}.evictionHard()[signal], defaultEvictionHard()[signal])
	soft := cmp.Or(cmdline.Flags(args).Pairs("eviction-soft", "<")[signal], c.EvictionSoft[signal])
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
	flag := cmdline.Flags(args).Value
	var placement string
	if strings.EqualFold(cmp.Or(flag("cpu-manager-policy"), c.CPUManagerPolicy), "static") {
		placement += fmt.Sprintln("cpu", c.CPUManagerPolicyOptions, c.ReservedSystemCPUs, c.KubeReserved["cpu"], c.SystemReserved["cpu"],
			flag("cpu-manager-policy-options"), flag("reserved-cpus"), flag("kube-reserved"), flag("system-reserved"))
	}
	if strings.EqualFold(cmp.Or(flag("memory-manager-policy"), c.MemoryManagerPolicy), "static") {
		reserved, _ := json.Marshal(c.ReservedMemory)
		placement += fmt.Sprintln("memory", string(reserved), flag("reserved-memory"))
	}
	return placement
}
