package seatdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// testNode is a seat directory in which the system kubelet is a candidate and a pod has the seat.
type testNode struct {
	*testing.T
	*Dir
	pod *CandidateFile
}

func newNode(t *testing.T) testNode {
	root := t.TempDir()
	n := testNode{T: t, Dir: &Dir{
		dir:     filepath.Join(root, "run"),
		durable: statefile.File[seat.State]{Dir: statefile.Dir{filepath.Join(root, "disk")}, Name: "seat.json", Version: 1},
		poll:    fastPoll,
		policy:  seat.Policy{StartDeadline: time.Hour, HangTimeout: time.Hour, MaxFailures: 1, FailureWindow: time.Hour},
		host:    func(context.Context) seat.HostStatus { return seat.HostStatus{} },
	}}
	n.arrive("system", "")
	n.pod = n.arrive("pod", "pod")
	n.expect(seat.NoEvent, "pod")
	return n
}

func (n testNode) arrive(runner, pod string) *CandidateFile {
	file := n.CandidateFile(runner)
	testutil.NoError(n.T, file.Write([]Candidate{{Candidate: seat.Candidate{ID: runner, Runner: runner, Pod: pod}}}))
	n.Cleanup(file.remove)
	return file
}

// expect takes a step with an event of the present holder.
func (n testNode) expect(event seat.EventType, holder string) View {
	n.Helper()
	news := seat.Event{Type: event, Silence: 2 * time.Hour}
	if before := n.Read().Holder; before != nil {
		news.Term = before.Term
	}
	view, err := n.Step(n.Context(), news)
	testutil.NoError(n.T, err)
	if view.Holder == nil || view.Holder.ID != holder {
		n.Fatalf("the holder is %+v, want %s", view.Holder, holder)
	}
	return view
}

// sleeper starts a process that plays the kubelet.
func sleeper(t *testing.T, inherit ...*os.File) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.ExtraFiles = inherit
	testutil.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func (n testNode) launch(view View) (started *exec.Cmd) {
	testutil.NoError(n.T, n.StartKubelet(n.Context(), view, func() (int, error) {
		if view.Kubelet.Alive() {
			n.Error("two kubelets at once")
		}
		started = sleeper(n.T)
		return started.Process.Pid, nil
	}))
	return started
}

func TestKilledRunnerLosesTheSeat(t *testing.T) {
	n := newNode(t)
	runner := sleeper(t, n.pod.file)
	testutil.NoError(t, n.pod.file.Close())
	n.expect(seat.NoEvent, "pod")

	testutil.NoError(t, runner.Process.Kill())
	_ = runner.Wait()
	if view := n.expect(seat.NoEvent, "system"); view.Fallbacks != 1 || len(view.Candidates) != 1 {
		t.Errorf("got %+v", view)
	}
	if _, err := os.Stat(n.pod.path); err == nil {
		t.Error("the dead runner's file is left")
	}
}

func TestWatcherWakesForADeadRunner(t *testing.T) {
	n := newNode(t)
	watcher := n.Watch(t.Context())
	<-watcher.changed
	changed := watcher.Next(View{})
	watcher.timer.Stop()
	testutil.NoError(t, n.pod.file.Close())
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Fatal("it was not woken")
	}
}

func TestLeavingIsNoFailure(t *testing.T) {
	n := newNode(t)
	testutil.NoError(t, n.Leave(t.Context(), n.pod))
	if view := n.expect(seat.NoEvent, "system"); view.Fallbacks != 0 || view.LastChange().Reason != seat.ReasonLeft {
		t.Errorf("got %+v", view.State)
	}
}

func TestHostTroubleIsNoFailure(t *testing.T) {
	n := newNode(t)
	n.host = func(context.Context) seat.HostStatus { return seat.HostStatus{RuntimeDown: true} }
	n.expect(seat.Exited, "pod")
}

func TestIdleStepTouchesNothing(t *testing.T) {
	n := newNode(t)
	n.expect(seat.BecameHealthy, "pod")
	n.host = func(context.Context) seat.HostStatus {
		t.Error("it asked the host, on its way to the lock")
		return seat.HostStatus{}
	}
	if n.expect(seat.NoEvent, "pod").Recheck {
		t.Error("it asks for another step")
	}
}

func TestLostFilesAreMadeAgain(t *testing.T) {
	n := newNode(t)
	testutil.NoError(t, os.WriteFile(filepath.Join(n.dir, "state.json"), []byte("damage"), 0o600))
	n.expect(seat.NoEvent, "pod")

	offers := n.Read().Candidates[:1]
	testutil.NoError(t, errors.Join(os.RemoveAll(n.dir), n.pod.Write(offers)))
	n.expect(seat.NoEvent, "pod")
}

func TestQuarantineOutlivesAReboot(t *testing.T) {
	n := newNode(t)
	testutil.NoError(t, n.Persist(n.expect(seat.Exited, "system")))
	testutil.NoError(t, os.RemoveAll(n.dir))
	n.arrive("system", "")
	n.arrive("pod", "pod")
	if view := n.expect(seat.NoEvent, "system"); !view.Records["pod"].Quarantined || view.Fallbacks != 0 {
		t.Errorf("got %+v", view.State)
	}
}

func TestLaunchKeepsOneKubelet(t *testing.T) {
	n := newNode(t)
	stale := n.Read()
	n.arrive("newer", "newer")
	granted := n.expect(seat.NoEvent, "newer")
	if n.launch(stale) != nil {
		t.Error("a runner started a kubelet after losing the seat")
	}
	first := n.launch(granted)
	if n.launch(granted) != nil {
		t.Error("a runner started a kubelet beside one that it had not seen")
	}
	n.arrive("newest", "newest")
	second := n.launch(n.expect(seat.NoEvent, "newest"))
	if err := first.Wait(); fmt.Sprint(err) != "signal: terminated" || n.Read().Kubelet.PID != second.Process.Pid {
		t.Errorf("the first kubelet ended with %v, and the state names %+v", err, n.Read().Kubelet)
	}
}

func TestHungKubeletIsKilled(t *testing.T) {
	n := newNode(t)
	kubelet := n.launch(n.Read())
	n.expect(seat.BecameHealthy, "pod")
	n.expect(seat.Unresponsive, "system")
	if err := kubelet.Wait(); fmt.Sprint(err) != "signal: killed" {
		t.Errorf("it ended with %v", err)
	}
}

func TestConcurrentStepsAgreeOnTheNewest(t *testing.T) {
	n := newNode(t)
	var runners sync.WaitGroup
	for i := range 4 {
		name := fmt.Sprint("pod-", i)
		file := n.CandidateFile(name)
		t.Cleanup(file.remove)
		runners.Go(func() {
			offerErr := file.Write([]Candidate{{Candidate: seat.Candidate{ID: name, Runner: name, Pod: name}}})
			if _, err := n.Step(t.Context(), seat.Event{}); errors.Join(offerErr, err) != nil {
				t.Error(offerErr, err)
			}
		})
	}
	runners.Wait()
	view, err := n.Step(t.Context(), seat.Event{})
	if err != nil || view.Records[view.Holder.ID].Arrival != 6 || view.Fallbacks != 0 {
		t.Errorf("got %+v, %v", view.State, err)
	}
}
