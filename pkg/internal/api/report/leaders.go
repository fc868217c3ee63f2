package report

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

// LeaderResult is the result of the controller's probe of whether the leading controller manager or scheduler does its work.
type LeaderResult struct {
	Working bool `json:"working"`
	// Host is the host name of the Lease's holder at the probe's end, or empty if it had none.
	Host string `json:"host"`
	// Began is when the probe began: it says nothing of a process started later.
	Began time.Time `json:"began"`
	// Holder is the Lease's holder, which is new for each process.
	Holder string `json:"holder,omitempty"`
	// Passed are the tasks that a new leader must do, since its predecessor did.
	Passed []checks.Name `json:"passed,omitempty"`
	// LastMissed are the tasks for which a leader was last found not to work.
	LastMissed checks.Results `json:"lastMissed,omitempty"`
	// Stopped are the tasks that a leader has done and then stopped doing, with no change of its own.
	Stopped checks.Results `json:"stopped,omitempty"`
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

// WithTasks returns the result after a probe in which the leader did its basic work, and its other tasks had these results.
// A task counts against a leader only if its predecessor did it, and it has not done it itself. Unknown counts for nothing.
func (last LeaderResult) WithTasks(holder string, tasks checks.Results, expected []checks.Name) LeaderResult {
	next := last
	next.Holder, next.Working, next.Untested = holder, true, ""
	missed := tasks.With(checks.Failing).Regressions(last.Passed, expected)
	if len(missed) > 0 && (holder != last.Holder || !last.Working) {
		next.Working, next.LastMissed = false, missed
		return next
	}
	stillStopped := tasks.With(checks.Failing).Regressions(last.Stopped.Names(), expected)
	next.Stopped = append(stillStopped, missed...)
	next.Passed = slices.DeleteFunc(tasks.Names(), func(name checks.Name) bool {
		state := tasks.Get(name).State
		return state == checks.Failing || state == checks.Unknown && !slices.Contains(last.Passed, name)
	})
	return next
}
