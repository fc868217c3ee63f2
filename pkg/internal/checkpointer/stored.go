package checkpointer

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/snapshot"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
	"github.com/bootlet/bootlet/pkg/internal/staticpod"
)

// mendEvery is how often the files are compared with what the agent remembers.
const mendEvery = 30 * time.Second

// stored is one DaemonSet's checkpoint. It is one file, so that it is whole or absent.
type stored struct {
	Ledger checkpoint.Ledger `json:"ledger"`
	// Snapshots are by revision, one for each entry of the ledger.
	Snapshots map[string]snapshot.Snapshot `json:"snapshots"`
}

func storedDir() statefile.Dir { return node.State().Sub("checkpoints") }

func (d *daemonSet) file() statefile.File[stored] {
	return statefile.File[stored]{Dir: storedDir(), Name: d.name + ".json", Version: 1}
}

func (d *daemonSet) adopt(kept stored) {
	d.stored, d.standIns = kept, map[string]string{}
	for revision, s := range kept.Snapshots {
		d.standIns[staticpod.UID(s.StaticPod(volumeRoot), d.Settings.Name)] = revision
	}
}

// save makes the ledger durable, with a fresh copy of the pod to keep. After an error the old checkpoint stands.
func (d *daemonSet) save(ctx context.Context, actions checkpoint.Actions, keep podCopy) error {
	if actions.Ledger == (checkpoint.Ledger{}) {
		return d.forget()
	}
	next := stored{Ledger: actions.Ledger, Snapshots: map[string]snapshot.Snapshot{}}
	maps.Copy(next.Snapshots, d.stored.Snapshots)
	maps.DeleteFunc(next.Snapshots, func(revision string, _ snapshot.Snapshot) bool { return !next.Ledger.Has(revision) })

	changed, stamp := next.Ledger != d.stored.Ledger, d.stamp
	if keep.pod != nil {
		stamp = snapshot.Stamp(keep.pod, node.KubeletRoot) + keep.Run
	}
	if old, have := next.Snapshots[keep.Revision]; keep.pod != nil && (!have || stamp != d.stamp) {
		fresh, err := d.take(ctx, keep)
		if err != nil {
			return err
		}
		// A renewed token is no reason to write: an idle agent leaves the disk alone.
		if changed || fresh.Digest != old.Digest {
			next.Snapshots[keep.Revision], changed = fresh, true
		}
	}
	if changed || time.Since(d.mendedAt) >= mendEvery {
		if err := d.write(next); err != nil {
			return err
		}
	}
	if changed {
		d.Log.Info("checkpointed", "name", d.name, "revision", next.Ledger.Current.Revision)
		d.adopt(next)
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
	if onDisk, readErr := d.file().Read(); readErr == nil && reflect.DeepEqual(onDisk.Ledger, next.Ledger) {
		d.adopt(onDisk)
	}
	return fmt.Errorf("write the checkpoint: %w", err)
}

func (d *daemonSet) forget() error {
	if d.stored.Ledger == (checkpoint.Ledger{}) {
		return nil
	}
	if err := d.activate(""); err != nil {
		return err
	}
	if err := d.file().Remove(); err != nil {
		return err
	}
	d.Log.Info("removed the checkpoint of a DaemonSet that has left this node", "name", d.name)
	d.adopt(stored{})
	return nil
}

// take copies a running pod, and tells its owner if that can never work.
func (d *daemonSet) take(ctx context.Context, c podCopy) (snapshot.Snapshot, error) {
	source := snapshot.Source{KubeletRoot: node.KubeletRoot, Containers: map[string]snapshot.Container{}}
	newest := map[string]time.Time{}
	for _, container := range d.containers {
		if container.PodUID != c.UID || container.Created.Before(newest[container.Name]) {
			continue
		}
		details, err := d.Runtime.Inspect(ctx, container.ID)
		if err != nil && container.Running {
			return snapshot.Snapshot{}, err
		}
		newest[container.Name] = container.Created
		source.Containers[container.Name] = snapshot.Container{Details: details, Image: d.imageByDigest(ctx, container.ImageRef)}
	}
	taken, err := snapshot.Take(c.pod, source)
	if snapshot.Unsupported(err) {
		d.API.Warn(c.pod, "CannotCheckpoint", "This pod cannot be checkpointed: "+err.Error())
	}
	if err != nil {
		return taken, fmt.Errorf("pod %s cannot be checkpointed: %w", c.pod.Name, err)
	}
	return taken, nil
}
