package selfupgrade

import (
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// upgradeRecord is the node's last attempt at a self-upgrade. Both builds read it, so fields may only be added.
type upgradeRecord struct {
	Attempt string `json:"attempt"`
	SHA256  string `json:"sha256"`
	// Previous is the path of the bootlet to return to.
	Previous string `json:"previous"`
	// Kept lists the versions that were there before, which a failure leaves alone.
	Kept []string `json:"kept"`
	// Failure is set before the rollback. Ended says that nothing is left to do.
	Failure string `json:"failure,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
}

// recordFile returns the file of the upgradeRecord. Its first copy is on tmpfs, so that a full disk cannot make
// a failed attempt repeat for ever.
func recordFile(node nodestate.Node) statefile.File[upgradeRecord] {
	dirs := statefile.Dir{node.Path(nodestate.RunDir), node.Path(nodestate.StateDir)}
	return statefile.File[upgradeRecord]{Dir: dirs, Name: "succession.json", Version: 1}
}

// candidate returns the path of the new build.
func (r upgradeRecord) candidate() string { return host.VersionPath(r.SHA256) }

// recordFor returns the current state of an attempt on this host. No trial may be running.
func recordFor(node nodestate.Node, sha, attempt string) (upgradeRecord, error) {
	installed, err := Installed()
	if err != nil {
		return upgradeRecord{}, hint.Errorf("this host has no bootlet to replace: %w", err).Fix("run 'bootlet up', 'join' or 'adopt' first")
	}
	target, err := os.Readlink(nodestate.Binary)
	if err != nil || filepath.Join(nodestate.BinDir, target) != host.VersionPath(installed) {
		// A binary that was installed by hand is saved as a version, so that a rollback can return to it.
		if _, err := host.AddVersion(nodestate.Binary); err != nil {
			return upgradeRecord{}, err
		}
	}
	last, _ := recordFile(node).Read() // without one, the attempt is new
	fresh := upgradeRecord{Attempt: attempt, SHA256: sha, Previous: host.VersionPath(installed), Kept: host.Versions()}
	return fresh.mergedWith(last, installed == sha), nil
}

// mergedWith merges a new record with the last attempt's. installed says that the new build is the node's bootlet already.
func (r upgradeRecord) mergedWith(last upgradeRecord, installed bool) upgradeRecord {
	same := last.SHA256 == r.SHA256
	switch {
	case same && last.Attempt == r.Attempt && last.Failure != "" && (!last.Ended || !installed):
		return last
	case same && !last.Ended:
		// The last attempt was interrupted. Even if the link has moved, the trial is repeated, and rolls back to the same build.
		r.Kept = last.Kept
		if installed {
			r.Previous = last.Previous
		}
	default:
		r.Ended = installed
	}
	return r
}

// LastUpgrade returns the node's last upgrade, if that has passed and both builds are still installed.
// last is an earlier result, which saves reading a whole binary again.
func LastUpgrade(node nodestate.Node, last report.BootletUpgrade) report.BootletUpgrade {
	r, err := recordFile(node).Read()
	if err != nil || !r.Ended || r.Failure != "" {
		return report.BootletUpgrade{}
	}
	if last.To == r.SHA256 {
		return last
	}
	previous, err := fsutil.SHA256(r.Previous)
	if err != nil {
		return report.BootletUpgrade{}
	}
	return report.BootletUpgrade{From: previous, To: r.SHA256}
}
