package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
	"github.com/bootlet/bootlet/pkg/internal/store"
)

const mendEvery = 30 * time.Second

// mendState returns the job that puts back what a kubelet needs to start. It writes only where there is damage.
func (a *agent) mendState() func(context.Context) error {
	settings := a.settings
	var checkpoint revision.Checkpoint
	binaries := store.New(node.State())
	// checked holds the stamp of each binary whose copies were whole, so that they are hashed only after a change.
	checked := map[string]string{}
	return func(context.Context) error {
		// The trial writes the checkpoint too, and a repair must not put an older one back.
		a.checkpointing.Lock()
		defer a.checkpointing.Unlock()
		errs := []error{mend(node.SettingsFile(), &settings, true)}
		errs = append(errs, mend(revision.CheckpointFile(), &checkpoint, len(checkpoint.Revisions) > 0))
		for _, proven := range checkpoint.Revisions {
			if checked[proven.SHA256] == binaries.Stamp(proven.SHA256) {
				continue
			}
			err := binaries.Mirror(proven.SHA256)
			if err != nil && a.rescue(binaries, proven.SHA256) {
				err = binaries.Mirror(proven.SHA256)
			}
			if err == nil {
				checked[proven.SHA256] = binaries.Stamp(proven.SHA256)
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	}
}

// mend rewrites a file's copies from a whole one or, with none left, from its last known value.
func mend[T any](file statefile.File[T], last *T, known bool) error {
	if value, err := file.Read(); err == nil {
		*last = value
	} else if !known {
		return err
	}
	return file.Write(*last)
}

// rescue takes a binary that the store has lost from the kubelet that still runs it.
func (a *agent) rescue(binaries store.Store, sha string) bool {
	view := a.seat()
	if view.Holder == nil || !slices.ContainsFunc(view.Offers, func(offer seattable.Offer) bool {
		return offer.Candidate == view.Holder.Candidate && offer.Runs.SHA256 == sha
	}) {
		return false
	}
	running, err := os.Open(fmt.Sprintf("/proc/%d/exe", view.Kubelet.PID))
	if err != nil {
		return false
	}
	defer func() { _ = running.Close() }()
	_, err = binaries.Add(running, sha)
	return err == nil
}
