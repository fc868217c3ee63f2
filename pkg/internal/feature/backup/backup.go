// Package backup writes, reads and schedules the one file from which a blank machine becomes the control plane.
package backup

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Format is the one that Save writes. It changes when an older bootlet would misread a backup.
const Format = 1

// Manifest is a backup's first entry.
type Manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Bootlet is the version that made the backup.
	Bootlet     string `json:"bootlet"`
	ClusterName string `json:"clusterName"`
	// CAHash is the token.Pin of the first certificate in pki/ca.crt.
	CAHash            string `json:"caHash"`
	Node              string `json:"node"`
	Address           string `json:"address"`
	KubernetesVersion string `json:"kubernetesVersion"`
	// Revision is etcd's just before the snapshot began. The snapshot may hold a few more.
	Revision     int64 `json:"revision"`
	SnapshotSize int64 `json:"snapshotSize"`
	ExternalEtcd bool  `json:"externalEtcd,omitempty"`
	// Leaderless means that the member which gave the snapshot may have been behind the others.
	Leaderless bool `json:"leaderless,omitempty"`
	// Warnings say what the backup lacks, and what was wrong when it was made.
	Warnings []string `json:"warnings,omitempty"`
}

// Contents is all of a backup but the snapshot.
type Contents struct {
	Manifest
	// Digest is the SHA-256 of the backup's checksums, in hex. Encryption does not change it.
	Digest    string
	Encrypted bool

	// Cluster is the node's whole settings.
	Cluster config.Cluster
	// Files are by their path below /etc/kubernetes.
	Files map[string][]byte
	// Kubelet is the node's checkpointed one. It is zero, with a warning, if the node had none.
	Kubelet nodestate.Revision
	// DaemonSets are those of the control plane and the kubelets, sorted by name, with no status.
	DaemonSets []appsv1.DaemonSet
	// Checkpoints are the control plane's state files, by file name.
	Checkpoints map[string][]byte
}
