package agent

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// orders is the trial job's part in rollouts.
type orders struct {
	record  rollout.Record
	attempt attempt
}

// attempt is a trial that has been permitted. It outlasts the agent, but not a boot.
type attempt struct {
	Trial  string `json:"trial"`
	PodUID string `json:"podUID"`
	// Before is the node as it was then.
	Before  *rollout.Host `json:"before"`
	Yielded bool          `json:"yielded"`
}

func attemptFile(node nodestate.Node) statefile.File[attempt] {
	return statefile.File[attempt]{Dir: statefile.Dir{node.Path(nodestate.RunDir)}, Name: "attempt.json", Version: 1}
}

// loadOrders goes on from where the last agent ended. Without its files, the present order is answered afresh.
func loadOrders(node nodestate.Node) (o orders) {
	o.record, _ = rolloutFile(node).Read()
	o.attempt, _ = attemptFile(node).Read()
	if o.attempt.Trial == o.record.Trial && !o.record.Progress.Done {
		o.record.TriedIn = o.attempt.PodUID
	}
	return o
}

// yield gives the seat back with no blame. The trial begins again once the API answers.
func (a *agent) yield(why string) error {
	a.log.Warn("the kubelet on trial steps back", "reason", why)
	a.orders.record.TriedIn = ""
	a.orders.attempt = attempt{Trial: a.orders.record.Trial, Yielded: true}
	return errors.Join(a.table.SetPermit(seatdir.Permit{}), attemptFile(a.node).Write(a.orders.attempt))
}

func rolloutFile(node nodestate.Node) statefile.File[rollout.Record] {
	return statefile.File[rollout.Record]{Dir: node.StateDirs(), Name: "rollout.json", Version: 1}
}

// followOrder answers the controller's order, and passes its permit on to the pod's runner.
func (a *agent) followOrder(ctx context.Context, view seatdir.View, checkpoint nodestate.ProvenKubelets) error {
	pods, known := a.api.Pods()
	if !known || len(checkpoint.Revisions) == 0 {
		return nil
	}
	pod := rollout.Target(pods)
	if pod == nil || rollout.OrderOf(pod).Change == "" {
		return a.table.SetPermit(seatdir.Permit{})
	}
	seen, err := a.see(pod, view, checkpoint)
	if err != nil {
		return err
	}
	record, try := a.orders.record.Answer(seen, time.Now())
	if try && record.TriedIn == "" {
		before, err := a.host(ctx)
		if err != nil {
			return err
		}
		if misfit := before.Misfit(seen.Checkpoint, *seen.Wanted); misfit != nil {
			record.Progress.Failure, try = misfit.Error(), false
		} else {
			yielded := a.orders.attempt.Yielded && a.orders.attempt.Trial == record.Trial
			record.TriedIn = seen.PodUID
			a.orders.attempt = attempt{Trial: record.Trial, PodUID: seen.PodUID, Before: &before, Yielded: yielded}
			if err := attemptFile(a.node).Write(a.orders.attempt); err != nil {
				return err
			}
			a.table.AwaitLull(ctx)
		}
	}
	a.orders.record = record
	a.setProgress(record.Progress)
	var permit seatdir.Permit
	// A permit outlasts the trial, since the runner may not yet have seen the checkpoint.
	if seen.Wanted != nil && (try || record.Progress.Done || record.Progress.Failure != "") {
		permit = seatdir.Permit{PodUID: seen.PodUID, Change: record.Progress.Change, Trial: record.Trial, Runs: *seen.Wanted}
		if !record.Progress.Done {
			permit.Failure = record.Progress.Failure
		}
	}
	return errors.Join(a.table.SetPermit(permit), rolloutFile(a.node).Write(record))
}

func (a *agent) see(pod *corev1.Pod, view seatdir.View, checkpoint nodestate.ProvenKubelets) (seen rollout.Seen, err error) {
	seen = rollout.Seen{
		Order: rollout.OrderOf(pod), PodUID: string(pod.UID), Checkpoint: checkpoint.Revisions[0],
		Probation: a.settings.Seat.FailureWindow.Duration,
	}
	i := slices.IndexFunc(view.Wishes, func(wish seatdir.Offer) bool { return wish.Of(seen.PodUID) })
	if permit := a.table.Permit(); i < 0 && permit.PodUID == seen.PodUID && permit.Change == seen.Order.Change {
		seen.Wanted = &permit.Runs // its runner has ended, as one does after a failure
	} else if i >= 0 {
		wanted := view.Wishes[i].Runs
		// The controller has checked it too, but what a kubelet may be told is the node's own affair.
		if err := kubeletconfig.CheckConfig(seen.Order.Config); err != nil {
			seen.Order.Invalid = cmp.Or(seen.Order.Invalid, err.Error())
		} else if wanted, err = a.orders.record.Wanted(wanted, seen.Order, a.hostKubelet()); err != nil {
			return seen, err
		}
		seen.Wanted = &wanted
	}
	if seen.Wanted != nil {
		if record := view.Records[seat.PodID(seen.PodUID, seen.Wanted.ID())]; !record.Proven {
			seen.Failure = record.Failure
			if record.Quarantined {
				seen.FailedIn = record.Trial
			}
		}
	}
	return seen, nil
}

// hostKubelet is empty unless the node is adopted.
func (a *agent) hostKubelet() kubeletconfig.Settings {
	if adoption := a.settings.Adoption; adoption != nil {
		return kubeletconfig.Settings{Flags: adoption.Flags, Config: adoption.Config}
	}
	return kubeletconfig.Settings{}
}

// host asks afresh: the agent watches only the pods of kube-system.
func (a *agent) host(ctx context.Context) (rollout.Host, error) {
	client, err := a.api.client()
	if err != nil {
		return rollout.Host{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The runtime is asked first, so that a pod which has been deleted is not taken for one that was killed.
	sandboxes, err := a.runtime.Sandboxes(ctx)
	if err != nil {
		return rollout.Host{}, err
	}
	own, err := client.CoreV1().Nodes().Get(ctx, a.settings.Name, metav1.GetOptions{})
	if err != nil {
		return rollout.Host{}, err
	}
	// Any version will do, and so the server's cache answers instead of etcd going through every pod.
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: a.api.onThisNode().String(), ResourceVersion: "0"})
	if err != nil {
		return rollout.Host{}, err
	}
	return rollout.Host{Node: own, Pods: pods.Items, Sandboxes: sandboxes}, nil
}

func (a *agent) setProgress(progress rollout.Progress) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !reflect.DeepEqual(progress, a.progress) {
		a.progress = progress
		a.conditions.Raise()
	}
}
