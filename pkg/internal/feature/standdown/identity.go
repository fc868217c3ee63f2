// Package standdown keeps the control-plane nodes that a recovery has left out from forming the old cluster again.
//
// The recovered cluster announces itself to them, and each also looks at the servers that it knows. Neither is believed
// as it is: a node asks etcd at that address itself, over mutual TLS, and compares the answer with its own member's.
package standdown

import (
	"context"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const (
	// leastRestoredRevision is more than any etcd reaches by writing. A restore sets the revision from the clock, to above this.
	leastRestoredRevision = 1e14
	// RevisionsPerMillisecond turns the time of a restore into its revision. It is more than etcd can write.
	RevisionsPerMillisecond = 100
	// revisionMargin is by how much a member's stored revision may lag.
	revisionMargin = 1000 * RevisionsPerMillisecond

	localMember = "127.0.0.1"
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

// restoredAt is the time of a recovery, by the clock of the host that made it.
func (i identity) restoredAt() time.Time { return time.UnixMilli(i.Revision / RevisionsPerMillisecond) }

// member is what a node has seen of its own etcd.
type member struct {
	identity

	Quorums history `json:"quorums,omitempty"`
}

// memberFile is read in place of this node's member, which answers no client after a boot until it has a quorum.
// It lies among the member's data so that whatever replaces those takes it away too.
func memberFile(node nodestate.Node) statefile.File[member] {
	return statefile.File[member]{Dir: statefile.Dir{node.Path(nodestate.EtcdMemberDir)}, Name: "bootlet-identity.json", Version: 1}
}

// hasQuorum asks this node's member.
func hasQuorum(ctx context.Context, node nodestate.Node) bool {
	client, err := etcd.Dial(node, localMember)
	if err != nil {
		return false
	}
	_, err = client.Revision(ctx)
	return err == nil
}

// askIdentity asks the member at an IP address. prefix is where the API server keeps its keys.
func askIdentity(ctx context.Context, node nodestate.Node, address, prefix string) (identity, error) {
	client, err := etcd.Dial(node, address)
	if err != nil {
		return identity{}, err
	}
	got, err := client.Get(ctx, path.Join(prefix, "namespaces", names.Namespace))
	if err != nil {
		return identity{}, err
	}
	var namespace corev1.Namespace
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(got.Value, nil, &namespace); err != nil {
		return identity{}, fmt.Errorf("etcd at %s holds no readable namespace %s", address, names.Namespace)
	}
	return identity{NamespaceUID: namespace.UID, ClusterID: got.ClusterID, Revision: got.Revision}, nil
}
