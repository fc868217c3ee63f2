package checkpointer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// repairEvery is how often a checkpoint's files are compared with the copy in memory, and rewritten if they differ.
const repairEvery = 30 * time.Second

// file returns the DaemonSet's checkpoint file.
func (d *daemonSet) file() statefile.File[podcopy.Stored] {
	return podcopy.StoredFile(d.Node.CheckpointDirs(), d.name)
}

// saveCheckpoint writes the decided history of revisions to disk, with a new copy of the pod keep if that has
// changed. After an error the old checkpoint stays in use.
func (d *daemonSet) saveCheckpoint(ctx context.Context, actions checkpoint.Actions, keep podInstance) error {
	if actions.History == (checkpoint.History{}) {
		return d.removeCheckpoint()
	}
	next := d.stored.WithHistory(actions.History)
	changed, stamp := next.History != d.stored.History, d.stamp
	if keep.pod != nil {
		stamp = podcopy.Stamp(keep.pod, nodestate.KubeletRoot) + keep.Run + d.kubeletStamp()
	}
	if _, have := next.Copies[keep.Revision]; keep.pod != nil && (!have || stamp != d.stamp) {
		fresh, err := d.copyPod(ctx, keep)
		if err != nil {
			return err
		}
		changed = next.Refresh(fresh, keep.Run) || changed
	}
	if changed || time.Since(d.writtenAt) >= repairEvery {
		if err := d.writeFile(next); err != nil {
			return err
		}
	}
	if changed {
		d.Log.Info("checkpointed", "name", d.name, "revision", next.History.Current.Revision)
		d.stored = next
	}
	d.stamp = stamp
	return nil
}

// writeFile stores a checkpoint in every state directory.
func (d *daemonSet) writeFile(next podcopy.Stored) error {
	d.writtenAt = time.Now()
	err := d.file().Write(next)
	if err == nil {
		return nil
	}
	// One state directory may have accepted the write, and a restarted agent would read that copy.
	if onDisk, readErr := d.file().Read(); readErr == nil && onDisk.History == next.History {
		d.stored = onDisk
	}
	return fmt.Errorf("write the checkpoint: %w", err)
}

// removeCheckpoint removes the static pod and the files of a DaemonSet that has left this node.
func (d *daemonSet) removeCheckpoint() error {
	if d.stored.History == (checkpoint.History{}) {
		return nil
	}
	if err := d.deactivate(); err != nil {
		return err
	}
	if err := d.file().Remove(); err != nil {
		return err
	}
	d.Log.Info("removed the checkpoint of a DaemonSet that has left this node", "name", d.name)
	d.stored = podcopy.Stored{}
	return nil
}

// copyPod copies a running pod, with its volumes and environment. If the pod can never be checkpointed, it posts a warning Event.
func (d *daemonSet) copyPod(ctx context.Context, c podInstance) (podcopy.Copy, error) {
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
	taken, err := podcopy.FromPod(c.pod, source)
	if err == nil {
		err = d.checkPullCredentials(ctx, taken.Images())
	}
	if podcopy.IsUnsupported(err) {
		d.API.Warn(c.pod, "CannotCheckpoint", "This pod cannot be checkpointed: "+err.Error())
	}
	if err != nil {
		return taken, fmt.Errorf("pod %s cannot be checkpointed: %w", c.pod.Name, err)
	}
	return taken, nil
}
