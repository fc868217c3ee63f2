package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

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
