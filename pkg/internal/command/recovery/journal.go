package recovery

import (
	"path/filepath"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// etcdSource says where etcd's data comes from.
type etcdSource string

const (
	keepEtcd     etcdSource = ""
	fromBackup   etcdSource = "backup"
	fromSurvivor etcdSource = "survivor"
)

// journal is the stored progress of a recovery. It keeps a second run from restoring over what the first has already served.
type journal struct {
	// ID names the directories that hold what was replaced.
	ID      string         `json:"id"`
	Cluster config.Cluster `json:"cluster"`
	Etcd    etcdSource     `json:"etcd,omitempty"`
	// Backup is the digest of the backup in use.
	Backup string `json:"backup,omitempty"`
	// Given is what the user named as the backup, and Chosen the backup that this meant. A directory gets newer ones meanwhile.
	Given        string `json:"given,omitempty"`
	Chosen       string `json:"chosen,omitempty"`
	EtcdReplaced bool   `json:"etcdReplaced,omitempty"`
	// FormerNodesDeleted says that the former control-plane Nodes are gone, so that a second run deletes none that has joined since.
	FormerNodesDeleted bool `json:"forgotten,omitempty"`
	// Pivoted is written before the temporary control plane goes.
	Pivoted bool `json:"pivoted,omitempty"`
	// Failed has the id of each spec that has failed while another stored spec was left to try.
	Failed []string `json:"failed,omitempty"`
	// FromSettings are the components whose stored specs have all failed, so that they are rendered from the settings.
	FromSettings []string `json:"distrusted,omitempty"`
}

func journalFile(node nodestate.Node) statefile.File[journal] {
	return statefile.File[journal]{Dir: node.StateDirs(), Name: nodestate.RecoveryJournal, Version: 1}
}

func (r *recoverer) writeJournal() error { return journalFile(r.Node).Write(r.journal) }

// fallBackToSettings adds a component to FromSettings and repeats the pivot.
// It returns false if it is there already, or has no DaemonSet of the control plane.
func (j *journal) fallBackToSettings(component string) bool {
	if !slices.Contains(names.ControlPlane(), component) || slices.Contains(j.FromSettings, component) {
		return false
	}
	j.FromSettings = append(j.FromSettings, component)
	j.Pivoted = false
	return true
}

// replacedDir is where the host's files from before the recovery are kept.
func (j journal) replacedDir() string { return filepath.Join(nodestate.StateDir, "replaced", j.ID) }

// replacedEtcdDir is where etcd's data from before the recovery is kept. It is on etcd's own disk, so moving it there takes no room.
func (j journal) replacedEtcdDir() string {
	return filepath.Join(nodestate.EtcdDataDir, "replaced-"+j.ID)
}
