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
		return nil, fmt.Errorf("%s is a control-plane node, and bootlet does not run this cluster's control plane\n"+
			"remove it with the tool that made the cluster", f.name)
	}
	others := slices.DeleteFunc(f.controlPlaneNodes(), func(n corev1.Node) bool { return n.Name == f.name })
	if f.controlPlane() && len(others) == 0 {
		return nil, fmt.Errorf("%s is the last control-plane node\n"+
			"join another first; to end the cluster, run 'bootlet reset' on each host", f.name)
	}
	if f.controlPlane() && f.ownEtcd() || member != nil {
		why := f.notHere
		if f.here == f.name {
			why = fmt.Errorf("this host is %s itself", f.name)
		}
		if why != nil {
			return nil, fmt.Errorf("%s has an etcd member, which cannot be removed from here: %w\n"+
				"run this as root on another control-plane node: %s", f.name, why, nameList(others))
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
	if ready(*target) && !slices.ContainsFunc(others, ready) {
		return nil, fmt.Errorf("%s is the last control-plane node that is Ready\nfirst bring back one of: %s", f.name, nameList(others))
	}
	if f.server == f.name || slices.ContainsFunc(target.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == f.server }) {
		return nil, fmt.Errorf("the kubeconfig reaches the API at %s, which would go away with %s\n"+
			"use the admin.conf of another control-plane node: %s", f.server, f.name, nameList(others))
	}
	return member, nil
}

func (f facts) unknown() error {
	const list = "'kubectl get nodes' lists the names"
	if f.ownEtcd() && f.notHere != nil {
		return fmt.Errorf("there is no node named %s\n%s; a leftover etcd member shows only to root on a control-plane node", f.name, list)
	}
	return fmt.Errorf("there is no node named %s\n%s", f.name, list)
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

func ready(n corev1.Node) bool {
	condition, _ := kubeobject.NodeReady(&n)
	return condition == corev1.ConditionTrue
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
