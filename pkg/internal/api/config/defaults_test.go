package config

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDurationsScaleWithTheHangTimeoutWithinBounds(t *testing.T) {
	const s = time.Second
	for hang, want := range map[time.Duration]time.Duration{0: s, 2 * s: s, 10 * s: s, time.Minute: 6 * s, time.Hour: 10 * s} {
		if got := (Seat{HangTimeout: metav1.Duration{Duration: hang}}).ScaleDuration(s); got != want {
			t.Errorf("a hangTimeout of %s stretches a second to %s, want %s", hang, got, want)
		}
	}
}
