package nodestate

import (
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// StepState is the last order that this node took. An unfinished one goes on after a boot, with or without the API.
type StepState struct {
	Order  v1alpha1.NodeStepSpec `json:"order"`
	Answer v1alpha1.Answer       `json:"answer"`
	Began  time.Time             `json:"began"`
	// Rebooting says that the node has been told to restart.
	Rebooting bool `json:"rebooting,omitempty"`
}

// StepFile holds the node's StepState.
func (n Node) StepFile() statefile.File[StepState] {
	return statefile.File[StepState]{Dir: n.StateDirs(), Name: "step.json", Version: 1}
}

// LastGoodEtcdManifest is there only while a new manifest is on trial.
const LastGoodEtcdManifest = StateDir + "/etcd-last-good.yaml"

// RemoveStepState keeps the next agent from going on with the last order.
func (n Node) RemoveStepState() error {
	return errors.Join(n.StepFile().Remove(), fsutil.Remove(n.Path(LastGoodEtcdManifest)))
}
