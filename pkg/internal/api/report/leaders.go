package report

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LeaderResult is the result of one probe of one component.
type LeaderResult struct {
	Working bool `json:"working"`
	// Host is the host name of the Lease's holder at the probe's end, or empty if it had none.
	Host string `json:"host"`
	// Began is when the probe began: it says nothing of a process started later.
	Began time.Time `json:"began"`
	// Untested says why the probes since then gave no result. Without Began, none ever has.
	Untested string `json:"untested,omitempty"`
}

// ParseLeaderResults returns the verdicts by component name. One that cannot be read is unknown, and left out.
func ParseLeaderResults(configMap *corev1.ConfigMap) map[string]LeaderResult {
	verdicts := map[string]LeaderResult{}
	if configMap == nil {
		return verdicts
	}
	for component, text := range configMap.Data {
		var verdict LeaderResult
		if json.Unmarshal([]byte(text), &verdict) == nil && !verdict.Began.IsZero() {
			verdicts[component] = verdict
		}
	}
	return verdicts
}

// UntestedLeaders returns, by component name, why its leader cannot be tested at present.
func UntestedLeaders(configMap *corev1.ConfigMap) map[string]string {
	reasons := map[string]string{}
	if configMap == nil {
		return reasons
	}
	for component, text := range configMap.Data {
		var verdict LeaderResult
		if json.Unmarshal([]byte(text), &verdict) == nil && verdict.Untested != "" {
			reasons[component] = verdict.Untested
		}
	}
	return reasons
}
