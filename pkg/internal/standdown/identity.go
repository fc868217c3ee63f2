// Package standdown keeps the control-plane nodes that a recovery has left out from forming the old cluster again.
//
// The recovered cluster announces itself to them, and each also looks at the servers that it knows. Neither is believed
// as it is: a node asks etcd at that address itself, over mutual TLS, and compares the answer with its own member's.
package standdown

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bootlet/bootlet/pkg/internal/etcd"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
)

const (
	// leastRestoredRevision is more than any etcd reaches by writing. A restore sets the revision from the clock, to above this.
	leastRestoredRevision = 1e14
	// revisionMargin is by how much a member's stored revision may lag. It is a second of the clock that restores follow.
	revisionMargin = 100_000

	memberDir = node.EtcdDataDir + "/member"
)

// identity says which data an etcd member holds.
type identity struct {
	// NamespaceUID is that of kube-system. A recovery keeps it, and clusters that share an authority differ in it.
	NamespaceUID types.UID `json:"namespaceUID"`
	// ClusterID is etcd's. Each restore makes a new one.
	ClusterID uint64 `json:"clusterID"`
	Revision  int64  `json:"revision"`
}

// replaces reports whether i is a later recovery of the cluster that own belongs to.
func (i identity) replaces(own identity) bool {
	return own.NamespaceUID != "" && i.NamespaceUID == own.NamespaceUID && i.ClusterID != own.ClusterID &&
		i.Revision >= leastRestoredRevision && i.Revision > own.Revision+revisionMargin
}

// outdates reports whether a member's present identity must be stored in place of the earlier one.
func (i identity) outdates(stored identity) bool {
	return i.NamespaceUID != stored.NamespaceUID || i.ClusterID != stored.ClusterID || i.Revision >= stored.Revision+revisionMargin
}

// identityFile holds the identity of this node's member, which answers no client after a boot until it has a quorum.
// It lies among the member's data so that whatever replaces those takes it away too.
func identityFile() statefile.File[identity] {
	return statefile.File[identity]{Dir: statefile.Dir{memberDir}, Name: "bootlet-identity.json", Version: 1}
}

// askIdentity asks the member at an IP address.
func askIdentity(ctx context.Context, address string) (identity, error) {
	client, err := etcd.Dial([]string{address})
	if err != nil {
		return identity{}, err
	}
	defer client.Close()
	got, err := client.Get(ctx, "/registry/namespaces/"+names.Namespace)
	if err != nil {
		return identity{}, err
	}
	var namespace corev1.Namespace
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(got.Value, nil, &namespace); err != nil {
		return identity{}, fmt.Errorf("etcd at %s holds no readable namespace %s", address, names.Namespace)
	}
	return identity{NamespaceUID: namespace.UID, ClusterID: got.ClusterID, Revision: got.Revision}, nil
}
