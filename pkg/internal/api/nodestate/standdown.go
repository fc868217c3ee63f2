package nodestate

import (
	"errors"
	"io/fs"

	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// StandDown records that this control-plane node has stopped itself, because its cluster was recovered without it.
type StandDown struct {
	// RecoveredServer is the IP address of a control-plane node of the recovered cluster.
	RecoveredServer string `json:"recoveredServer"`
}

// StandDownFix says how a node that has stood down gets back into its cluster.
const StandDownFix = "run 'bootlet reset' here, then what 'bootlet token create --control-plane' prints on the recovered cluster"

// StandDownFile exists only on a node that has stood down.
func (n Node) StandDownFile() statefile.File[StandDown] {
	return statefile.File[StandDown]{Dir: n.StateDirs(), Name: "stand-down.json", Version: 1}
}

// StandDown returns nil unless the node has stood down. A damaged record counts too.
func (n Node) StandDown() *StandDown {
	record, err := n.StandDownFile().Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return &record
}

// Problem says what has happened.
func (s StandDown) Problem() string {
	where := "elsewhere"
	if s.RecoveredServer != "" {
		where = "at " + s.RecoveredServer
	}
	return "this node has stood down, because its cluster was recovered without it and now runs " + where
}
