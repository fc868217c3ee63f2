package rollout

import (
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

func TestParseSettings(t *testing.T) {
	if got := ParseSettings(nil); !reflect.DeepEqual(got, Settings{Drain: drain.Auto, DrainTimeout: 10 * time.Minute}) {
		t.Errorf("the defaults are %+v", got)
	}
	got := ParseSettings(&corev1.ConfigMap{Data: map[string]string{
		PausedKey: "True\r\n", DrainKey: " Never", DrainTimeoutKey: "90s\n", PurgedKey: "v1.33.1, 1.33.2\r\n1.34.0,", RetryKey: "once more",
	}})
	want := Settings{
		Paused: true, Drain: drain.Never, DrainTimeout: 90 * time.Second, Purged: []string{"1.33.1", "1.33.2", "1.34.0"}, Retry: "once more",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestEachMistakeInTheSettingsIsNamed(t *testing.T) {
	for _, data := range []map[string]string{
		{PausedKey: "yes"}, {PausedKey: ""}, {DrainKey: "sometimes"}, {DrainTimeoutKey: "10"}, {DrainTimeoutKey: "0s"},
		{PurgedKey: "1.33 1.34.0"}, {"pause": "true"}, {PausedKey: "yes", DrainKey: "no"},
	} {
		problem := ParseSettings(&corev1.ConfigMap{Data: data}).Problem
		for key := range data {
			if !strings.Contains(problem, ": "+key+": ") {
				t.Errorf("%v: got %q", data, problem)
			}
		}
	}
}
