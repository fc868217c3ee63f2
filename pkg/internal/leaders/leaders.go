// Package leaders holds the controller's verdicts on whether the leading
// controller manager and scheduler do real work.
package leaders

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Verdict is the result of one probe of one component.
type Verdict struct {
	Working bool `json:"working"`
	// Host is the host name of the Lease's holder at the probe's end, or empty if it had none.
	Host string `json:"host"`
	// Began is when the probe began: it says nothing of a process started later.
	Began time.Time `json:"began"`
}

// Parse returns the verdicts by component name. One that cannot be read is unknown, and left out.
func Parse(configMap *corev1.ConfigMap) map[string]Verdict {
	verdicts := map[string]Verdict{}
	if configMap == nil {
		return verdicts
	}
	for component, text := range configMap.Data {
		var verdict Verdict
		if json.Unmarshal([]byte(text), &verdict) == nil && !verdict.Began.IsZero() {
			verdicts[component] = verdict
		}
	}
	return verdicts
}
