package nodestate

import (
	"errors"
	"io/fs"

	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// StandDown records that this node has stopped its control plane, because its cluster was recovered without it.
type StandDown struct {
	// RecoveredServer is the IP address of a control-plane node of the recovered cluster.
	RecoveredServer string `json:"recoveredServer"`
}

// StandDownFix tells the user how a node with a StandDown record rejoins its cluster.
const StandDownFix = "run 'bootlet reset' here, then what 'bootlet token create --control-plane' prints on the recovered cluster"

// StandDownFile returns the state file that exists only on a node that has stopped its control plane for that reason.
func (n Node) StandDownFile() statefile.File[StandDown] {
	return statefile.File[StandDown]{Dir: n.StateDirs(), Name: "stand-down.json", Version: 1}
}

// StandDown returns the node's StandDown record, or nil if it has none. A damaged file counts as a record.
func (n Node) StandDown() *StandDown {
	record, err := n.StandDownFile().Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return &record
}

// Problem tells the user why the node has stopped its control plane.
func (s StandDown) Problem() string {
	where := "elsewhere"
	if s.RecoveredServer != "" {
		where = "at " + s.RecoveredServer
	}
	return "this node has stopped its control plane, because its cluster was recovered without it and now runs " + where
}
