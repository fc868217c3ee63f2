package agent

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func connected(client *fake.Clientset) *apiClient {
	a := newAPI(nodestate.Node{}, "cp")
	a.connection.Store(&connection{client: client})
	return a
}

func gatedPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: "pod", UID: "1"},
		Spec:       corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: names.ProvenGate}}},
	}
}

func TestEachEventIsPostedOnceThroughOutagesAndRestarts(t *testing.T) {
	client, outage := fake.NewClientset(), errors.New("refused")
	client.PrependReactor("create", "events", func(clienttesting.Action) (bool, runtime.Object, error) { return outage != nil, nil, outage })
	now := seatdir.Now()
	var view seatdir.View
	view.Changes = []seat.Change{
		{At: now - seat.Instant(eventTTL), Reason: seat.ReasonLeft, Message: "long ago"},
		{At: now - seat.Instant(time.Minute), Reason: seat.ReasonExited, Message: "it exited"},
		{At: now - seat.Instant(time.Second), Reason: seat.ReasonSeated, Message: "it is back"},
		{At: now, Reason: seat.ReasonExited, Message: "it exited"},
	}
	tell := func(a *apiClient) error {
		a.queueSeatEvents(view)
		a.Warn(gatedPod(), "CannotCheckpoint", "it has a claim")
		return a.postEvents(t.Context())
	}

	first := connected(client)
	if err := tell(first); !errors.Is(err, outage) {
		t.Fatalf("the outage gives %v", err)
	}
	outage = nil
	testutil.NoError(t, first.postEvents(t.Context()))
	client.ClearActions()
	testutil.NoError(t, tell(first))
	if len(client.Actions()) > 0 {
		t.Errorf("nothing is new, but it sent %v", client.Actions())
	}
	testutil.NoError(t, tell(connected(client)))

	events, err := client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{})
	testutil.NoError(t, err)
	got := map[string]int{}
	for _, e := range events.Items {
		got[e.InvolvedObject.Kind+" "+e.Type+" "+e.Reason]++
	}
	want := map[string]int{"Node Warning KubeletExited": 2, "Node Normal KubeletSeated": 1, "Pod Warning CannotCheckpoint": 1}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALongOutageKeepsTheNewestEvents(t *testing.T) {
	a := connected(fake.NewClientset())
	for i := range 2 * maxEvents {
		a.Warn(gatedPod(), "CannotCheckpoint", fmt.Sprint(i))
	}
	if last := a.events[len(a.events)-1].Message; len(a.events) > maxEvents+1 || last != fmt.Sprint(2*maxEvents-1) {
		t.Errorf("%d wait, up to %s", len(a.events), last)
	}
}
