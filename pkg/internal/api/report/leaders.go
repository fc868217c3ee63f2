package report

import (
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LeaderResult is the result of the controller's probe of whether the leading controller manager or scheduler does its work.
type LeaderResult struct {
	Working bool `json:"working"`
	// Host is the host name of the Lease's holder at the probe's end, or empty if it had none.
	Host string `json:"host"`
	// Began is when the probe began: it says nothing of a process started later.
	Began time.Time `json:"began"`
	// Untested says why the probes since Began gave no result. If Began is zero, no probe has given one.
	Untested string `json:"untested,omitempty"`
}

// ParseLeaderResults returns the results of finished probes, by component name. An entry that cannot be read is left out.
func ParseLeaderResults(configMap *corev1.ConfigMap) map[string]LeaderResult {
	results := decodeLeaderResults(configMap)
	maps.DeleteFunc(results, func(_ string, result LeaderResult) bool { return result.Began.IsZero() })
	return results
}

// UntestedLeaders returns, by component name, why its leader cannot be tested at present.
func UntestedLeaders(configMap *corev1.ConfigMap) map[string]string {
	reasons := map[string]string{}
	for component, result := range decodeLeaderResults(configMap) {
		if result.Untested != "" {
			reasons[component] = result.Untested
		}
	}
	return reasons
}

func decodeLeaderResults(configMap *corev1.ConfigMap) map[string]LeaderResult {
	results := map[string]LeaderResult{}
	if configMap == nil {
		return results
	}
	for component, text := range configMap.Data {
		var result LeaderResult
		if json.Unmarshal([]byte(text), &result) == nil {
			results[component] = result
		}
	}
	return results
}
