// Package standdown keeps the control-plane nodes that a recovery has left out from forming the old cluster again.
//
// The recovered cluster announces its address to them, and each also polls the servers that it knows. An announcement alone is
// not trusted: the node queries etcd at that address over mutual TLS, and compares its identity with that of its own member.
// If the other cluster is a later recovery, the node stops its control plane.
package standdown

import (
	"context"
	"fmt"
	"path"
	"slices"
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
	// minRestoredRevision is more than any etcd reaches by writing.
	// A restore derives the revision from the clock, which gives a higher one.
	minRestoredRevision = 1e14
	// RevisionsPerMillisecond turns the time of a restore into its revision. It is more than etcd can write.
	RevisionsPerMillisecond = 100
	// revisionMargin is by how much a member's stored revision may lag.
	revisionMargin = 1000 * RevisionsPerMillisecond

	localMember = "127.0.0.1"
)

// identity identifies the data that an etcd member holds.
type identity struct {
	// NamespaceUID is the UID of kube-system. A recovery keeps it, and it differs between clusters that share a CA.
	NamespaceUID types.UID `json:"namespaceUID"`
	// ClusterID is etcd's. Each restore makes a new one.
	ClusterID uint64 `json:"clusterID"`
	Revision  int64  `json:"revision"`
}

// replaces reports whether i is a later recovery of the cluster that own belongs to.
func (i identity) replaces(own identity) bool {
	return own.NamespaceUID != "" && i.NamespaceUID == own.NamespaceUID && i.ClusterID != own.ClusterID &&
		i.Revision >= minRestoredRevision && i.Revision > own.Revision+revisionMargin
}

// restoredAt returns the time of the recovery, by the clock of the host that made it.
func (i identity) restoredAt() time.Time { return time.UnixMilli(i.Revision / RevisionsPerMillisecond) }

// memberState is the last known identity of this node's etcd member, and when the member had a quorum.
type memberState struct {
	identity

	Quorums quorumHistory `json:"quorums,omitempty"`
}

// memberFile returns the file that stores the memberState. It is needed because, after a boot, a member serves no client until it has
// a quorum. It is in the member's data directory, so that replacing the data removes it too.
func memberFile(node nodestate.Node) statefile.File[memberState] {
	return statefile.File[memberState]{Dir: statefile.Dir{node.Path(nodestate.EtcdMemberDir)}, Name: "bootlet-identity.json", Version: 1}
}

// hasQuorum reports whether this node's etcd member serves a linearizable read.
func hasQuorum(ctx context.Context, node nodestate.Node) bool {
	client, err := etcd.Dial(node, localMember)
	if err != nil {
		return false
	}
	_, err = client.Revision(ctx)
	return err == nil
}

// queryIdentity reads the identity of the etcd member at an IP address. It needs no quorum. prefix is the API server's key prefix.
func queryIdentity(ctx context.Context, node nodestate.Node, address, prefix string) (identity, error) {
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

const (
	// spansKept limits a member's history. Each start of the agent and each loss of quorum begins a span.
	spansKept = 100
	// longestPause is the most time between two checks of one span. A machine that was suspended exceeds it.
	longestPause = slowPoll + slowPoll/2
)

// quorumSpan is a period in which every check found that a member had a quorum.
type quorumSpan struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// quorumHistory lists a member's spans, oldest first.
type quorumHistory []quorumSpan

// withQuorumAt returns the history with a check at now that found a quorum.
// The check extends the last span if unbroken is set, which means that this process's previous check found a quorum too.
func (h quorumHistory) withQuorumAt(now time.Time, unbroken bool) quorumHistory {
	now = now.Round(0) // the monotonic clock stands still while a machine is suspended
	if last := len(h) - 1; unbroken && last >= 0 && !now.Before(h[last].To) && now.Sub(h[last].To) <= longestPause {
		return append(slices.Clone(h[:last]), quorumSpan{h[last].From, now})
	}
	return append(slices.Clone(h[max(0, len(h)-spansKept+1):]), quorumSpan{now, now})
}

func (h quorumHistory) hadQuorumAt(at time.Time) bool {
	return slices.ContainsFunc(h, func(s quorumSpan) bool { return s.From.Before(at) && at.Before(s.To) })
}
