package nodestate

import (
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// StepState records the last NodeStep that this node started. An unfinished one continues after a boot, even without the API.
type StepState struct {
	Spec   v1alpha1.NodeStepSpec `json:"order"`
	Result v1alpha1.StepResult   `json:"answer"`
	Began  time.Time             `json:"began"`
	// Rebooting says that the node has been told to restart.
	Rebooting bool `json:"rebooting,omitempty"`
}

// StepFile returns the state file that holds the node's StepState.
func (n Node) StepFile() statefile.File[StepState] {
	return statefile.File[StepState]{Dir: n.StateDirs(), Name: "step.json", Version: 1}
}

// LastGoodEtcdManifest is a copy of etcd's previous manifest. It exists only while a new manifest is on trial.
const LastGoodEtcdManifest = StateDir + "/etcd-last-good.yaml"

// RemoveStepState deletes the StepState and LastGoodEtcdManifest, so that the next agent does not continue the last NodeStep.
func (n Node) RemoveStepState() error {
	return errors.Join(n.StepFile().Remove(), fsutil.Remove(n.Path(LastGoodEtcdManifest)))
}
