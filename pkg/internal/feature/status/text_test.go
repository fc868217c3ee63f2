package status

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func duringAnOutage(t *testing.T) Cluster {
	t.Helper()
	local := healthy(t).Local
	local.Report.Checkpoints = local.Report.Checkpoints[:1]
	return Evaluate(Observation{APIErr: errors.New("refused"), Local: local})
}

func TestText(t *testing.T) {
	const want = `COMPONENT  HEALTHY  STATE
api        no       refused

NODE  READY    SEAT           VERSION  FALLBACK  FALLBACKS
cp    Unknown  pod/kubelet-x  1.34.3   1.34.3    0

NODE  CHECKPOINT      REVISION  PREVIOUS  STATE
cp    kube-apiserver  abc       -         runs in its pod
`
	var got strings.Builder
	if err := duringAnOutage(t).WriteText(&got); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, &got)
	}
}

// Scripts read these fields. Others may be added.
func TestJSONKeepsItsFields(t *testing.T) {
	const want = `{"healthy": false, "problems": ["api: refused"],
		"controlPlane": [{"name": "api", "healthy": false, "message": "refused"}],
		"nodes": [{"name": "cp", "ready": "Unknown",
			"kubelet": {"seat": "pod", "pod": "kubelet-x", "version": "1.34.3", "serving": true, "proven": true,
				"fallbackVersion": "1.34.3", "fallbackReady": true, "fallbacks": 0, "quarantines": 0},
			"checkpoints": [{"name": "kube-apiserver", "revision": "abc", "servedBy": "pod", "active": false, "settled": true}]}]}`
	got, err := json.Marshal(duringAnOutage(t))
	if err != nil {
		t.Fatal(err)
	}
	for field := range strings.SplitSeq(want, ",") {
		field = strings.Trim(strings.ReplaceAll(strings.TrimSpace(field), `": `, `":`), "]}")
		if !strings.Contains(string(got), field) {
			t.Errorf("%s is not in %s", field, got)
		}
	}
}

func TestAHealthyClusterHasAnEmptyListOfProblems(t *testing.T) {
	if got, err := json.Marshal(Evaluate(*healthy(t))); err != nil || !strings.Contains(string(got), `"problems":[]`) {
		t.Errorf("got %s, %v", got, err)
	}
}
