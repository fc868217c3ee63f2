package removenode

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// world is a cluster of the control-plane nodes a, b and c and the worker w, as seen from a. It is also a's host and etcd.
type world struct {
	*fake.Clientset
	t *testing.T

	local   kubernetes.Interface
	notRoot bool
	members []etcd.Member
	down    map[string]bool
	// unhealthy is how many removals etcd refuses, and lag how many registrations pass a policy that is there.
	unhealthy, lag int
	// blocked makes a budget refuse each eviction.
	blocked bool
	allow   drain.Allow
	// noImpersonation answers every request that is made as the node.
	noImpersonation error
	// onRecount plays the DaemonSet controller.
	onRecount func()
}

func newNode(name, address string, controlPlane bool) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Status: corev1.NodeStatus{
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	if controlPlane {
		n.Labels = map[string]string{names.ControlPlaneLabel: ""}
	}
	return n
}

func newMember(id uint64, name, address string) etcd.Member {
	return etcd.Member{ID: id, Name: name, PeerURLs: []string{"https://" + address + ":2380"}, Learner: name == ""}
}

func daemonSet(name string, desired int32) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: name, UID: types.UID(name)},
		Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: desired},
	}
}

func newPod(name, on string) *corev1.Pod {
	meta := metav1.ObjectMeta{Namespace: names.Namespace, Name: name, UID: types.UID(name)}
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: on}}
}

func webPod(on string) *corev1.Pod {
	pod := newPod("web-"+on, on)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	return pod
}

func kubeletPod(on string) *corev1.Pod {
	pod := newPod("kubelet-"+on, on)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", UID: names.Kubelet, Controller: new(true)}}
	return pod
}

func systemNamespace(uid types.UID) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.Namespace, UID: uid}}
}

func newWorld(t *testing.T) *world {
	client := fake.NewSimpleClientset(systemNamespace("ours"), daemonSet(names.APIServer, 0), daemonSet(names.Kubelet, 4))
	w := &world{t: t, down: map[string]bool{}, Clientset: client}
	w.local = w.Clientset
	for i, name := range []string{"a", "b", "c", "w"} {
		address := "192.0.2." + "1234"[i:i+1]
		w.add(newNode(name, address, name != "w"), kubeletPod(name), webPod(name),
			&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name}})
		if name != "w" {
			w.members = append(w.members, newMember(uint64(i+1), name, address))
		}
	}
	w.onRecount = func() { w.count(3) }
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	w.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		list := testutil.Must(w.Tracker().List(pods, corev1.SchemeGroupVersion.WithKind("Pod"), "")).(*corev1.PodList)
		list.Items = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
			return !action.(clienttesting.ListAction).GetListRestrictions().Fields.Matches(fields.Set{"spec.nodeName": pod.Spec.NodeName})
		})
		return true, list, nil
	})
	w.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if w.blocked {
			return true, nil, apierrors.NewTooManyRequests("a budget forbids it", 0)
		}
		return true, nil, w.Tracker().Delete(pods, names.Namespace, action.(clienttesting.CreateAction).GetObject().(metav1.Object).GetName())
	})
	w.PrependReactor("patch", "daemonsets", func(clienttesting.Action) (bool, runtime.Object, error) {
		w.onRecount()
		return false, nil, nil
	})
	return w
}

func (w *world) add(objects ...runtime.Object) {
	for _, object := range objects {
		if err := w.Tracker().Add(object); err != nil {
			w.t.Error(err)
		}
	}
}

func (w *world) count(kubelets int32) {
	resource := appsv1.SchemeGroupVersion.WithResource("daemonsets")
	if err := w.Tracker().Update(resource, daemonSet(names.Kubelet, kubelets), names.Namespace); err != nil {
		w.t.Error(err)
	}
}

func (w *world) blockedNames() []string {
	_, blocked, err := readPolicy(w.t.Context(), w)
	return testutil.Must(blocked, err)
}

func (w *world) survey(name string) (*Plan, error) {
	asNode := &fake.Clientset{}
	asNode.AddReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return w.noImpersonation != nil, nil, w.noImpersonation
	})
	asNode.AddReactor("create", "nodes", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if len(action.(clienttesting.CreateActionImpl).CreateOptions.DryRun) == 0 {
			w.t.Error("the registration is real")
		}
		_, unbound := w.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(w.t.Context(), policyName, metav1.GetOptions{})
		if unbound == nil && slices.Contains(w.blockedNames(), name) {
			w.lag--
			if w.lag < 0 {
				return true, nil, apierrors.NewForbidden(corev1.Resource("nodes"), name, errors.New("denied"))
			}
		}
		return true, nil, apierrors.NewAlreadyExists(corev1.Resource("nodes"), name)
	})
	p := &Plan{clusterState: clusterState{name: name}, allow: w.allow, client: w, asNode: asNode, host: w}
	return p, p.survey(w.t.Context())
}

func (w *world) run(p *Plan, force bool) error {
	return p.Run(w.t.Context(), ui.NewReporter(io.Discard), Options{Timeout: time.Minute, Force: force})
}

func (w *world) identify() (string, kubernetes.Interface, error) {
	if w.notRoot {
		return "", nil, errors.New("not root")
	}
	return "a", w.local, nil
}

func (w *world) dialEtcd([]string) (etcdClient, error)          { return w, nil }
func (w *world) Members(context.Context) ([]etcd.Member, error) { return slices.Clone(w.members), nil }

func (w *world) Remove(_ context.Context, id uint64) error {
	w.unhealthy--
	if w.unhealthy >= 0 {
		return errors.New("etcdserver: unhealthy cluster")
	}
	w.members = slices.DeleteFunc(w.members, func(m etcd.Member) bool { return m.ID == id })
	return nil
}

func (w *world) HealthOf(_ context.Context, members []etcd.Member) map[uint64]bool {
	healthy := map[uint64]bool{}
	for _, m := range members {
		healthy[m.ID] = !w.down[m.Name]
	}
	return healthy
}
