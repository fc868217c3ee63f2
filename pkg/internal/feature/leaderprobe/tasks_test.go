package leaderprobe

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// No controller acts on a fake client, so each task that it accepts is missed.
func TestAnIdleLeaderMissesEachTaskAndNothingIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.ControllerManager},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("new")},
		})
		client.PrependReactor("create", "jobs", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("a policy refuses it")
		})
		last, began := report.LeaderResult{Working: true, Holder: "old", Passed: checks.OnLeader.Names()}, time.Now()
		got, err := testProber(client).runTasks(t.Context(), names.ControllerManager, "new", last)
		testutil.NoError(t, err)
		const want = "deployments,replica-sets,stateful-sets,endpoint-slices,garbage,certificates"
		if took := time.Since(began); got.Working || checks.Join(got.LastMissed.Names()) != want || took != taskTimeout {
			t.Errorf("after %s, got %+v", took, got)
		}
		left := map[string]bool{}
		for _, action := range client.Actions() {
			if resource := action.GetResource().Resource; action.GetVerb() == "create" && resource != "jobs" {
				left[resource] = true
			} else if action.GetVerb() == "delete" {
				delete(left, resource)
			}
		}
		if len(left) > 0 {
			t.Errorf("these were not deleted: %v", left)
		}

		_, err = testProber(client).runTasks(t.Context(), names.ControllerManager, "gone", last)
		testutil.ErrorContains(t, err, "the leader changed")
	})
}
