package kubeletadmin

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// Followed takes one look at the rollout of the cluster's own kubelet DaemonSet, which is done once every living node has its template.
// detail is one line. failure is a rollout that has stopped, and err a cluster that could not be read.
func Followed(ctx context.Context, client kubernetes.Interface) (done bool, detail string, failed, err error) {
	s, err := Admin{Client: client}.read(ctx)
	if err != nil {
		return false, "", nil, err
	}
	if set := s.set(names.Kubelet); set == nil || set.DeletionTimestamp != nil {
		return false, "", fmt.Errorf("DaemonSet %s/%s has been deleted\napply it again, from manifests/kubelet.yaml in the asset directory", names.Namespace, names.Kubelet), nil
	}
	nodes := goal{covers: func(n standing) bool { return n.set.Name == names.Kubelet }}.nodes(s)
	var left []string
	for _, n := range nodes {
		if n.state != rollout.StateDone && n.state != rollout.StateAway {
			left = append(left, n.node.Name+": "+n.describe())
		}
	}
	away := awayAmong(nodes)
	detail = fmt.Sprintf("done on %d of %s", len(nodes)-len(left)-len(away), countNodes(len(nodes)))
	if len(left) > 0 {
		detail += "; " + some(append(s.notices(), left...), "; ")
	}
	if len(away) > 0 {
		detail += "; away: " + some(away, ", ")
	}
	return len(left) == 0, detail, failure(nodes, ""), nil
}
