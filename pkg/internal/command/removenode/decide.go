// Package removenode takes a node, living or dead, out of its cluster.
package removenode

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// clusterState is what a removal knows of the cluster before it changes anything.
type clusterState struct {
	name  string
	nodes []corev1.Node
	// pods are those bound to name.
	pods []corev1.Pod
	// apiServer is the API server's DaemonSet. It is nil if bootlet does not run the control plane.
	apiServer *appsv1.DaemonSet
	// server is the host to which the kubeconfig points.
	server string
	// unfinished says that an earlier run has deleted the Node, but not all that refers to it.
	unfinished bool

	// localNode is this host's node. If this host cannot use etcd, etcdErr says why and members is empty.
	localNode string
	etcdErr   error
	members   []etcd.Member
	healthy   map[uint64]bool
}

// decide returns the etcd member to remove with the node, if any. It fails if the removal is not safe.
func (f clusterState) decide() (*etcd.Member, error) {
	target, member := f.node(f.name), f.etcdMember()
	if target == nil && member == nil && !f.unfinished {
		return nil, f.unknownNodeError()
	}
	if f.isControlPlane() && f.apiServer == nil {
		return nil, hint.Errorf("%s is a control-plane node, and bootlet does not run this cluster's control plane", f.name).
			Fix("remove it with the tool that made the cluster")
	}
	others := slices.DeleteFunc(f.controlPlaneNodes(), func(n corev1.Node) bool { return n.Name == f.name })
	if f.isControlPlane() && len(others) == 0 {
		return nil, hint.Errorf("%s is the last control-plane node", f.name).
			Fix("join another first; to end the cluster, run 'bootlet reset' on each host")
	}
	if f.isControlPlane() && f.managesEtcd() || member != nil {
		why := f.etcdErr
		if f.localNode == f.name {
			why = fmt.Errorf("this host is %s itself", f.name)
		}
		if why != nil {
			return nil, hint.Errorf("%s has an etcd member, which cannot be removed from here: %w", f.name, why).
				Fix("run this as root on another control-plane node: %s", nameList(others))
		}
	}
	if member != nil {
		if err := etcd.CheckRemoval(f.members, f.healthy, member.ID); err != nil {
			return nil, err
		}
	}
	if !f.isControlPlane() {
		return member, nil
	}
	if kubeobject.IsNodeReady(target) && !slices.ContainsFunc(others, func(n corev1.Node) bool { return kubeobject.IsNodeReady(&n) }) {
		return nil, hint.Errorf("%s is the last control-plane node that is Ready", f.name).Fix("first bring back one of: %s", nameList(others))
	}
	if f.server == f.name || slices.ContainsFunc(target.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == f.server }) {
		return nil, hint.Errorf("the kubeconfig reaches the API at %s, which would go away with %s", f.server, f.name).
			Fix("use the admin.conf of another control-plane node: %s", nameList(others))
	}
	return member, nil
}

func (f clusterState) unknownNodeError() error {
	fix := "'kubectl get nodes' lists the names"
	if f.managesEtcd() && f.etcdErr != nil {
		fix += "; a leftover etcd member shows only to root on a control-plane node"
	}
	return hint.Errorf("there is no node named %s", f.name).Fix("%s", fix)
}

func (f clusterState) node(name string) *corev1.Node {
	if i := slices.IndexFunc(f.nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
		return &f.nodes[i]
	}
	return nil
}

func (f clusterState) controlPlaneNodes() []corev1.Node {
	return slices.DeleteFunc(slices.Clone(f.nodes), func(n corev1.Node) bool { return !names.IsControlPlane(n.Labels) })
}

// isControlPlane reports whether the node to remove has the control-plane label or, if that is lost or not yet set, an etcd pod.
func (f clusterState) isControlPlane() bool {
	target := f.node(f.name)
	return target != nil && (names.IsControlPlane(target.Labels) || slices.ContainsFunc(f.pods, func(pod corev1.Pod) bool {
		isMirror := metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
		return isMirror && pod.Namespace == names.Namespace && pod.Name == "etcd-"+f.name
	}))
}

// managesEtcd reports whether bootlet runs etcd on the control-plane nodes.
func (f clusterState) managesEtcd() bool {
	return f.apiServer != nil && !slices.ContainsFunc(f.apiServer.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(arg string) bool {
			return strings.HasPrefix(arg, "--etcd-cafile="+nodestate.PKIDir+"/external-etcd/")
		})
	})
}

// etcdMember returns the etcd member of the node to remove, or nil.
// It matches by name first, since a dead node's address may be another's by now.
func (f clusterState) etcdMember() *etcd.Member {
	i := slices.IndexFunc(f.members, func(m etcd.Member) bool { return m.Name == f.name || m.Learner && m.Name == "" && m.HasAddress(f.name) })
	if i < 0 && f.isControlPlane() {
		i = slices.IndexFunc(f.members, func(m etcd.Member) bool {
			return f.node(m.Name) == nil && slices.ContainsFunc(internalAddresses(*f.node(f.name)), m.HasAddress)
		})
	}
	if i < 0 {
		return nil
	}
	return &f.members[i]
}

func internalAddresses(n corev1.Node) []string {
	var addresses []string
	for _, address := range n.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			addresses = append(addresses, address.Address)
		}
	}
	return addresses
}

func nameList(nodes []corev1.Node) string {
	var list []string
	for _, n := range nodes {
		list = append(list, n.Name)
	}
	return strings.Join(list, ", ")
}
