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

// facts is what is known before anything changes.
type facts struct {
	name  string
	nodes []corev1.Node
	// pods are those bound to name.
	pods []corev1.Pod
	// apiServer is nil where the control plane is not bootlet's.
	apiServer *appsv1.DaemonSet
	// server is the host to which the kubeconfig points.
	server string
	// unfinished says that an earlier run has deleted the Node, and has not cleared up after it.
	unfinished bool

	// here is this host's node. If etcd is closed to this host, notHere says why and members is empty.
	here    string
	notHere error
	members []etcd.Member
	healthy map[uint64]bool
}

// decide refuses the removal, or returns the etcd member that goes with it, if any.
func (f facts) decide() (*etcd.Member, error) {
	target, member := f.node(f.name), f.member()
	if target == nil && member == nil && !f.unfinished {
		return nil, f.unknown()
	}
	if f.controlPlane() && f.apiServer == nil {
		return nil, hint.Errorf("%s is a control-plane node, and bootlet does not run this cluster's control plane", f.name).
			Fix("remove it with the tool that made the cluster")
	}
	others := slices.DeleteFunc(f.controlPlaneNodes(), func(n corev1.Node) bool { return n.Name == f.name })
	if f.controlPlane() && len(others) == 0 {
		return nil, hint.Errorf("%s is the last control-plane node", f.name).
			Fix("join another first; to end the cluster, run 'bootlet reset' on each host")
	}
	if f.controlPlane() && f.ownEtcd() || member != nil {
		why := f.notHere
		if f.here == f.name {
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
	if !f.controlPlane() {
		return member, nil
	}
	if kubeobject.IsNodeReady(target) && !slices.ContainsFunc(others, func(n corev1.Node) bool { return kubeobject.IsNodeReady(&n) }) {
		return nil, hint.Errorf("%s is the last control-plane node that is Ready", f.name).
			Fix("first bring back one of: %s", nameList(others))
	}
	if f.server == f.name || slices.ContainsFunc(target.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == f.server }) {
		return nil, hint.Errorf("the kubeconfig reaches the API at %s, which would go away with %s", f.server, f.name).
			Fix("use the admin.conf of another control-plane node: %s", nameList(others))
	}
	return member, nil
}

func (f facts) unknown() error {
	fix := "'kubectl get nodes' lists the names"
	if f.ownEtcd() && f.notHere != nil {
		fix += "; a leftover etcd member shows only to root on a control-plane node"
	}
	return hint.Errorf("there is no node named %s", f.name).Fix("%s", fix)
}

func (f facts) node(name string) *corev1.Node {
	if i := slices.IndexFunc(f.nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
		return &f.nodes[i]
	}
	return nil
}

func (f facts) controlPlaneNodes() []corev1.Node {
	return slices.DeleteFunc(slices.Clone(f.nodes), func(n corev1.Node) bool { return !names.IsControlPlane(n.Labels) })
}

// controlPlane also knows a node that has lost its label, or not yet got it, by its etcd pod.
func (f facts) controlPlane() bool {
	target := f.node(f.name)
	return target != nil && (names.IsControlPlane(target.Labels) || slices.ContainsFunc(f.pods, func(pod corev1.Pod) bool {
		return pod.Namespace == names.Namespace && pod.Name == "etcd-"+f.name && metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
	}))
}

// ownEtcd reports whether bootlet runs etcd on the control-plane nodes.
func (f facts) ownEtcd() bool {
	return f.apiServer != nil && !slices.ContainsFunc(f.apiServer.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(arg string) bool {
			return strings.HasPrefix(arg, "--etcd-cafile="+nodestate.PKIDir+"/external-etcd/")
		})
	})
}

// member goes by name first: a dead node's address may by now be another's.
func (f facts) member() *etcd.Member {
	i := slices.IndexFunc(f.members, func(m etcd.Member) bool { return m.Name == f.name || m.Learner && m.Name == "" && m.At(f.name) })
	if i < 0 && f.controlPlane() {
		i = slices.IndexFunc(f.members, func(m etcd.Member) bool {
			return f.node(m.Name) == nil && slices.ContainsFunc(internalAddresses(*f.node(f.name)), m.At)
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
