package deadlease

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

func TestHolderHasEnded(t *testing.T) {
	acquired := time.Unix(1000, 0)
	before, after := acquired.Add(-time.Second), acquired.Add(time.Second)
	const name = names.Scheduler
	for title, test := range map[string]struct {
		holder     string
		containers []cri.Container
		want       bool
	}{
		"it runs":                   {"cp-1_a", []cri.Container{{Name: name, Created: before, Running: true}}, false},
		"its state is unknown":      {"cp-1_a", []cri.Container{{Name: name, Created: before}}, false},
		"it has exited":             {"cp-1_a", []cri.Container{{Name: name, Created: before, Exited: true}}, true},
		"another never started":     {"cp-1_a", []cri.Container{{Name: name, Created: before, Abandoned: true}}, true},
		"its container is gone":     {"cp-1_a", nil, true},
		"only a later one runs":     {"cp-1_a", []cri.Container{{Name: name, Created: after, Running: true}}, true},
		"another component runs":    {"cp-1_a", []cri.Container{{Name: names.APIServer, Created: before, Running: true}}, true},
		"it is on another host":     {"cp-2_a", nil, false},
		"that host's name is close": {"cp-10_a", nil, false},
		"the Lease is free":         {"", nil, false},
	} {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &test.holder, AcquireTime: new(metav1.NewMicroTime(acquired))},
		}
		if got := holderHasEnded(lease, "cp-1", test.containers); got != test.want {
			t.Errorf("%s: got %t", title, got)
		}
	}
}
