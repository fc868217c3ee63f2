package checkpointer

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// mendEvery is how often the files are compared with what the agent remembers.
const mendEvery = 30 * time.Second

// stored is one DaemonSet's checkpoint. It is one file, so that it is whole or absent.
type stored struct {
	Ledger checkpoint.Ledger `json:"ledger"`
	// Snapshots are by revision, one for each entry of the ledger.
	Snapshots map[string]podcopy.Copy `json:"snapshots"`
	// AsStarted is the current revision as its containers found it, if its volumes have changed
	// under them since. No start has proven the newer content. Run names those containers.
	AsStarted *podcopy.Copy `json:"asStarted,omitempty"`
	Run       string        `json:"run,omitempty"`
}

// Check keeps a file that no agent wrote, as a backup may hold, from ending this one.
func (s stored) Check() error {
	for revision, kept := range s.all() {
		if err := kept.Check(); err != nil {
			return fmt.Errorf("damaged: revision %.40q %w", revision, err)
		}
	}
	return nil
}

// all lists every snapshot with its revision, the current one's first.
func (s stored) all() iter.Seq2[string, podcopy.Copy] {
	return func(yield func(string, podcopy.Copy) bool) {
		for _, entry := range []checkpoint.Entry{s.Ledger.Current, s.Ledger.Previous} {
			if kept, ok := s.Snapshots[entry.Revision]; ok && !yield(entry.Revision, kept) {
				return
			}
		}
		if s.AsStarted != nil {
			yield(s.Ledger.Current.Revision, *s.AsStarted)
		}
	}
}

// under is the same snapshots under another ledger.
func (s stored) under(ledger checkpoint.Ledger) stored {
	next := stored{Ledger: ledger, Snapshots: map[string]podcopy.Copy{}, AsStarted: s.AsStarted, Run: s.Run}
	maps.Copy(next.Snapshots, s.Snapshots)
	if current := s.Ledger.Current.Revision; current != ledger.Current.Revision && s.AsStarted != nil {
		next.Snapshots[current], next.AsStarted = *s.AsStarted, nil
	}
	maps.DeleteFunc(next.Snapshots, func(revision string, _ podcopy.Copy) bool { return !ledger.Has(revision) })
	return next
}

// refresh takes in a copy of the current revision, and reports whether that is news.
// A renewed token is none: an idle agent leaves the disk alone.
func (s *stored) refresh(fresh podcopy.Copy, run string) (changed bool) {
	old, have := s.Snapshots[s.Ledger.Current.Revision]
	switch {
	case run != s.Run || !have:
		s.AsStarted, s.Run = nil, run
	case fresh.Digest == old.Digest:
		return false
	case s.AsStarted == nil:
		s.AsStarted = &old
	}
	s.Snapshots[s.Ledger.Current.Revision] = fresh
	return true
}

// Dir holds this node's checkpoints.
func Dir() statefile.Dir { return nodestate.State().Sub("checkpoints") }

func storedFile(dir statefile.Dir, name string) statefile.File[stored] {
	return statefile.File[stored]{Dir: dir, Name: name + ".json", Version: 1}
}

func (d *daemonSet) file() statefile.File[stored] { return storedFile(Dir(), d.name) }

// save makes the ledger durable, with a fresh copy of the pod to keep. After an error the old checkpoint stands.
func (d *daemonSet) save(ctx context.Context, actions checkpoint.Actions, keep podCopy) error {
	if actions.Ledger == (checkpoint.Ledger{}) {
		return d.forget()
	}
	next := d.stored.under(actions.Ledger)
	changed, stamp := next.Ledger != d.stored.Ledger, d.stamp
	if keep.pod != nil {
		stamp = podcopy.Stamp(keep.pod, nodestate.KubeletRoot) + keep.Run + kubeletStamp()
	}
	if _, have := next.Snapshots[keep.Revision]; keep.pod != nil && (!have || stamp != d.stamp) {
		fresh, err := d.take(ctx, keep)
		if err != nil {
			return err
		}
		changed = next.refresh(fresh, keep.Run) || changed
	}
	if changed || time.Since(d.mendedAt) >= mendEvery {
		if err := d.write(next); err != nil {
			return err
		}
	}
	if changed {
		d.Log.Info("checkpointed", "name", d.name, "revision", next.Ledger.Current.Revision)
		d.stored = next
	}
	d.stamp = stamp
	return nil
}

func (d *daemonSet) write(next stored) error {
	d.mendedAt = time.Now()
	err := d.file().Write(next)
	if err == nil {
		return nil
	}
	// One mirror may have taken it, and that is the one a restarted agent would read.
	if onDisk, readErr := d.file().Read(); readErr == nil && onDisk.Ledger == next.Ledger {
		d.stored = onDisk
	}
	return fmt.Errorf("write the checkpoint: %w", err)
}

func (d *daemonSet) forget() error {
	if d.stored.Ledger == (checkpoint.Ledger{}) {
		return nil
	}
	if err := d.retire(); err != nil {
		return err
	}
	if err := d.file().Remove(); err != nil {
		return err
	}
	d.Log.Info("removed the checkpoint of a DaemonSet that has left this node", "name", d.name)
	d.stored = stored{}
	return nil
}

// take copies a running pod, and tells its owner if that can never work.
func (d *daemonSet) take(ctx context.Context, c podCopy) (podcopy.Copy, error) {
	source := podcopy.Source{KubeletRoot: nodestate.KubeletRoot, Containers: map[string]podcopy.Container{}}
	newest, spelled := map[string]time.Time{}, map[string]string{}
	for _, container := range slices.Concat(c.pod.Spec.InitContainers, c.pod.Spec.Containers) {
		spelled[container.Name] = container.Image
	}
	for _, container := range d.containers {
		if container.PodUID != c.UID || container.Created.Before(newest[container.Name]) {
			continue
		}
		details, err := d.Runtime.Inspect(ctx, container.ID)
		if err != nil && container.Running {
			return podcopy.Copy{}, err
		}
		newest[container.Name] = container.Created
		image := d.imageByDigest(ctx, container.ImageRef, spelled[container.Name])
		source.Containers[container.Name] = podcopy.Container{Details: details, Image: image}
	}
	taken, err := podcopy.Take(c.pod, source)
	if err == nil {
		err = d.checkPullCredentials(ctx, taken.Images())
	}
	if podcopy.Unsupported(err) {
		d.API.Warn(c.pod, "CannotCheckpoint", "This pod cannot be checkpointed: "+err.Error())
	}
	if err != nil {
		return taken, fmt.Errorf("pod %s cannot be checkpointed: %w", c.pod.Name, err)
	}
	return taken, nil
}
