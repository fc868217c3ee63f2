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
	// Untested says why the probes since then gave no result. Without Began, none ever has.
	Untested string `json:"untested,omitempty"`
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

// Untested returns, by component name, why its leader cannot be tested at present.
func Untested(configMap *corev1.ConfigMap) map[string]string {
	reasons := map[string]string{}
	if configMap == nil {
		return reasons
	}
	for component, text := range configMap.Data {
		var verdict Verdict
		if json.Unmarshal([]byte(text), &verdict) == nil && verdict.Untested != "" {
			reasons[component] = verdict.Untested
		}
	}
	return reasons
}
