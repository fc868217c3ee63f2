package selfupgrade

import (
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// record is the node's last attempt. Both bootlets read it, so it only grows.
type record struct {
	Attempt string `json:"attempt"`
	SHA256  string `json:"sha256"`
	// Previous is the path of the bootlet to return to.
	Previous string `json:"previous"`
	// Kept lists the versions that were there before, which a failure leaves alone.
	Kept []string `json:"kept"`
	// Failure is known before the node is back. Ended says that nothing is left to do.
	Failure string `json:"failure,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
}

// recordFile has its first copy on tmpfs, so that a full disk cannot have a failed attempt made over and over.
func recordFile(node nodestate.Node) statefile.File[record] {
	dirs := statefile.Dir{node.Path(nodestate.RunDir), node.Path(nodestate.StateDir)}
	return statefile.File[record]{Dir: dirs, Name: "succession.json", Version: 1}
}

func (r record) candidate() string { return host.VersionPath(r.SHA256) }

// recordFor is where an attempt stands on this host, while no trial runs.
func recordFor(node nodestate.Node, sha, attempt string) (record, error) {
	installed, err := Installed()
	if err != nil {
		return record{}, hint.Errorf("this host has no bootlet to replace: %w", err).Fix("run 'bootlet up', 'join' or 'adopt' first")
	}
	target, err := os.Readlink(nodestate.Binary)
	if err != nil || filepath.Join(nodestate.BinDir, target) != host.VersionPath(installed) {
		// A binary that was put there by hand must stay within reach when the link moves.
		if _, err := host.AddVersion(nodestate.Binary); err != nil {
			return record{}, err
		}
	}
	last, _ := recordFile(node).Read() // without one, the attempt is new
	fresh := record{Attempt: attempt, SHA256: sha, Previous: host.VersionPath(installed), Kept: host.Versions()}
	return fresh.after(last, installed == sha), nil
}

// after merges a fresh record with what the last attempt has left.
func (r record) after(last record, installed bool) record {
	same := last.SHA256 == r.SHA256
	switch {
	case same && last.Attempt == r.Attempt && last.Failure != "" && (!last.Ended || !installed):
		return last
	case same && !last.Ended:
		// It was cut short. A link that had already moved proves nothing, and the way back stays what it was.
		r.Kept = last.Kept
		if installed {
			r.Previous = last.Previous
		}
	default:
		r.Ended = installed
	}
	return r
}
