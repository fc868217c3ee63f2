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

// journal is a recovery under way. It keeps a second run from restoring over what the first has served.
type journal struct {
	// ID names the directories that hold what was replaced.
	ID      string         `json:"id"`
	Cluster config.Cluster `json:"cluster"`
	Etcd    etcdSource     `json:"etcd,omitempty"`
	// Backup is the digest of the one in use.
	Backup       string `json:"backup,omitempty"`
	EtcdReplaced bool   `json:"etcdReplaced,omitempty"`
	// Forgotten says that the former control-plane Nodes are deleted, so that none which joins later is.
	Forgotten bool `json:"forgotten,omitempty"`
	// Pivoted is written before the temporary control plane goes.
	Pivoted bool `json:"pivoted,omitempty"`
	// Failed has the id of each spec that has failed while another kept one was left to try.
	Failed []string `json:"failed,omitempty"`
	// Distrusted are the components whose kept specs have all failed.
	Distrusted []string `json:"distrusted,omitempty"`
}

func journalFile(node nodestate.Node) statefile.File[journal] {
	return statefile.File[journal]{Dir: node.StateDirs(), Name: nodestate.RecoveryJournal, Version: 1}
}

func (r *run) writeJournal() error { return journalFile(r.Node).Write(r.journal) }

// distrust reports whether another spec is left to try for the component.
func (j *journal) distrust(component string) bool {
	if !slices.Contains(names.ControlPlane(), component) || slices.Contains(j.Distrusted, component) {
		return false
	}
	j.Distrusted, j.Pivoted = append(j.Distrusted, component), false
	return true
}

func (j journal) asideDir() string { return filepath.Join(nodestate.StateDir, "replaced", j.ID) }

// etcdAsideDir is on etcd's own disk, where moving takes no room.
func (j journal) etcdAsideDir() string { return filepath.Join(nodestate.EtcdDataDir, "replaced-"+j.ID) }
