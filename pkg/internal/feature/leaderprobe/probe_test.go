package leaderprobe

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

func TestProbeResults(t *testing.T) {
	unschedulable := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse},
	}}}
	observed := func(generation int64) *appsv1.DaemonSet {
		return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: appsv1.DaemonSetStatus{ObservedGeneration: generation}}
	}
	for name, c := range map[string]struct {
		component string
		// canary is what a Get of the test object returns.
		canary  runtime.Object
		err     error
		working bool
	}{
		"a working scheduler":          {component: names.Scheduler, canary: unschedulable, working: true},
		"an idle scheduler":            {component: names.Scheduler, canary: &corev1.Pod{}},
		"a working controller manager": {component: names.ControllerManager, canary: observed(2), working: true},
		"an idle controller manager":   {component: names.ControllerManager, canary: observed(1)},
		"an outage gives no result":    {component: names.Scheduler, canary: &corev1.Pod{}, err: errors.New("refused")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewClientset(emptyResults(), &coordinationv1.Lease{
					ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: c.component},
					Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("my_host_0b6c")},
				})
				client.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
					if action.GetVerb() == "patch" {
						return action.GetNamespace() == names.CanaryNamespace, observed(1), nil
					}
					return action.GetVerb() == "get" && action.GetNamespace() == names.CanaryNamespace, c.canary, c.err
				})
				prober, began := testProber(client), time.Now()
				set := map[string]func(context.Context) (testObject, error){
					names.Scheduler: prober.createPod, names.ControllerManager: prober.editDaemonSet,
				}[c.component]

				working, err := prober.probe(t.Context(), c.component, set)
				result, known := report.ParseLeaderResults(publishedResults(t, client))[c.component]
				if !errors.Is(err, c.err) || working != c.working || known != (c.err == nil) {
					t.Errorf("got %v, %v, and published %+v", working, err, result)
				}
				if known && (result.Working != c.working || result.Host != "my_host" || !result.Began.Equal(began)) {
					t.Errorf("published %+v", result)
				}
				if left, err := client.CoreV1().Pods(names.CanaryNamespace).List(t.Context(), metav1.ListOptions{}); err != nil || len(left.Items) > 0 {
					t.Errorf("the canary is left: %v, %v", left, err)
				}
			})
		})
	}
}

func TestEachNewLeaderGetsTimeToStart(t *testing.T) {
	const s, never = time.Second, time.Hour
	for name, c := range map[string]struct {
		// handovers are when the lease changes hands, each time to the next host.
		handovers       []time.Duration
		doneAt, endedAt time.Duration
		host            string
	}{
		"one idle leader": {doneAt: never, endedAt: 40 * s, host: "host-0"},
		"after a power cut, a checkpoint leads and then its pod": {
			handovers: []time.Duration{12 * s, 30 * s}, doneAt: 50 * s, endedAt: 50 * s, host: "host-2",
		},
		"an idle successor": {handovers: []time.Duration{15 * s}, doneAt: never, endedAt: 55 * s, host: "host-1"},
		"leaders that end whenever they lead": {
			handovers: []time.Duration{20 * s, 40 * s, 60 * s, 80 * s, 100 * s}, doneAt: never, endedAt: 90 * s, host: "host-4",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, began := fake.NewClientset(emptyResults()), time.Now()
				client.PrependReactor("get", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
					passed, _ := slices.BinarySearch(c.handovers, time.Since(began)+1)
					return true, &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new(fmt.Sprintf("host-%d_0b6c", passed))}}, nil
				})
				_, err := testProber(client).probe(t.Context(), names.Scheduler, func(context.Context) (testObject, error) {
					return testObject{processed: func(context.Context) (bool, error) { return time.Since(began) >= c.doneAt, nil }}, nil
				})
				result := report.ParseLeaderResults(publishedResults(t, client))[names.Scheduler]
				if took := time.Since(began); err != nil || took != c.endedAt || result.Working != (c.doneAt != never) || result.Host != c.host {
					t.Errorf("after %v got %v, and published %+v", took, err, result)
				}
			})
		})
	}
}

func TestProbesFollowTheLastResultAndEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = time.Second
		ctx, cancel := context.WithTimeout(t.Context(), 11*time.Minute)
		defer cancel()
		changed, start := wait.NewTrigger(), time.Now()
		time.AfterFunc(20*s, changed.Raise)
		time.AfterFunc(22*s, changed.Raise)
		var got []time.Duration
		testProber(nil).probeLoop(ctx, names.Scheduler, changed, func(context.Context) (bool, error) {
			if got = append(got, time.Since(start)); len(got) == 1 {
				return false, errors.New("unknown")
			}
			return len(got) > 2, nil
		})
		if want := []time.Duration{0, 3 * s, 13 * s, 25 * s, 27 * s, 27*s + afterWorking}; !slices.Equal(got, want) {
			t.Errorf("probed at %v, want %v", got, want)
		}
	})
}

func testProber(client kubernetes.Interface) Prober {
	return Prober{Client: client, Log: slog.New(slog.DiscardHandler)}
}

func emptyResults() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.LeadersConfigMap}}
}

func publishedResults(t *testing.T, client kubernetes.Interface) *corev1.ConfigMap {
	t.Helper()
	results, err := client.CoreV1().ConfigMaps(names.Namespace).Get(t.Context(), names.LeadersConfigMap, metav1.GetOptions{})
	testutil.NoError(t, err)
	return results
}
