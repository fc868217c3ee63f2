package report

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	got := ParseLeaderResults(&corev1.ConfigMap{Data: map[string]string{
		"whole":   `{"working": true, "host": "a", "began": "2025-01-01T00:00:00Z", "newer": 1}`,
		"undated": `{"working": false}`,
		"damaged": `{"work`,
	}})
	if len(got) != 1 || !got["whole"].Working || got["whole"].Host != "a" {
		t.Errorf("got %v", got)
	}
	if got := ParseLeaderResults(nil); len(got) != 0 {
		t.Errorf("no ConfigMap gives %v", got)
	}
}
