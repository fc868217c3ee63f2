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

// PodLimits holds the limits that a kubelet's settings put on pods.
type PodLimits struct {
	MaxPods int
	// Reserved is subtracted from the node's capacity.
	Reserved corev1.ResourceList
}

// PodLimitsOf returns the limits set by the config, --max-pods and --eviction-hard. It ignores other flags: a trial catches their effect.
func PodLimitsOf(args []string, config json.RawMessage) PodLimits {
	const defaultMaxPods = 110
	var c kubeletv1beta1.KubeletConfiguration
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	byFlag, _ := strconv.Atoi(cmdline.Flags(args).Value("max-pods"))
	room := PodLimits{MaxPods: cmp.Or(byFlag, int(c.MaxPods), defaultMaxPods), Reserved: corev1.ResourceList{}}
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

// DiskThresholds returns the hard and the soft eviction threshold for a signal such as nodefs.available, as free bytes
// of a disk of that size. If no hard threshold is given, it returns the default one.
func DiskThresholds(args []string, config json.RawMessage, signal string, size int64) []int64 {
	var c struct{ EvictionSoft map[string]string }
	_ = json.Unmarshal(config, &c) // what cannot be read is not set
	hard := cmp.Or(Settings{args, config}.evictionHard()[signal], defaultEvictionHard()[signal])
	soft := cmp.Or(cmdline.Flags(args).Pairs("eviction-soft", "<")[signal], c.EvictionSoft[signal])
	return []int64{thresholdBytes(hard, size), thresholdBytes(soft, size)}
}

// thresholdBytes converts a quantity, or a percentage of size, to bytes. It is 0 if not set or disabled, which "100%" means too.
func thresholdBytes(text string, size int64) int64 {
	if number, isPercent := strings.CutSuffix(text, "%"); isPercent && text != "100%" {
		percent, _ := strconv.ParseFloat(number, 64)
		return int64(float64(size) * percent / 100)
	}
	amount, _ := resource.ParseQuantity(text)
	return amount.Value()
}

// ResourceManagerSettings returns, as text, the settings on which the CPU and memory managers' state files depend, or "" if both are off.
// Nodes store the text and compare it, so its format must not change.
func ResourceManagerSettings(args []string, config json.RawMessage) string {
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
