package install

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/render"
)

// EtcdManifest is where the kubelet finds this node's etcd member.
const EtcdManifest = node.StaticPodDir + "/etcd.yaml"

// ExistingEtcdPod is the static pod of a member that has its data. Without that it fails, rather than begin an empty cluster.
func ExistingEtcdPod(cluster config.Cluster) ([]byte, error) {
	cluster.Etcd.ExtraArgs = slices.Concat(cluster.Etcd.ExtraArgs, []string{"--initial-cluster-state=existing"})
	return render.EtcdPod(cluster)
}
