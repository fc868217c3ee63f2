package kubeletadmin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const pause = "registry.test/pause:3.10"

// cluster is a fake API, in which the test plays Kubernetes, the controller and the nodes.
type cluster struct {
	Admin
	t        *testing.T
	api      *fake.Clientset
	out, log strings.Builder
	// site publishes checksums for amd64, arm64 and s390x; for 1.33.9, only amd64's.
	site  string
	asked int
	// script has one step for each of the command's readings, which it precedes.
	script []func()
}

func longWait() Wait { return Wait{Timeout: 2 * time.Minute} }

func sumOf(arch string) string { return fmt.Sprintf("%064x", arch) }

// newCluster has settled on 1.34.0, with its controller on the first node.
func newCluster(t *testing.T, nodes ...string) *cluster {
	c := &cluster{t: t, api: fake.NewSimpleClientset()}
	c.api.Discovery().(*fakediscovery.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: "v1.34.3"}
	c.Admin = Admin{Client: scripted{c.api, c}, Out: &c.out, Log: &c.log, pollInterval: time.Millisecond}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.asked++
		parts := strings.Split(r.URL.Path, "/")
		if arch := parts[4]; arch == "amd64" || parts[1] != "v1.33.9" && (arch == "arm64" || arch == "s390x") {
			_, _ = fmt.Fprintln(w, sumOf(arch))
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(site.Close)
	c.site = site.URL

	set := new(appsv1.DaemonSet)
	text := testutil.Must(manifest.Fill("kubelet.yaml", map[string]any{
		"Images": map[string]string{"Pause": pause}, "KubernetesVersion": "1.34.0", "KubeletArgs": nil,
	}))
	if err := yaml.Unmarshal(text, set); err != nil {
		t.Fatal(err)
	}
	controller := &appsv1.DaemonSet{ObjectMeta: meta(names.Controller)}
	controller.Spec.Template.Spec.Containers = []corev1.Container{{Image: pause}}
	pod := runningPod(names.Controller, nodes[0])
	pod.Labels = map[string]string{names.AppLabel: names.Controller}
	c.add(set, controller, pod)
	for _, name := range nodes {
		c.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{Architecture: "amd64"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}})
	}
	c.roll(nodes...)
	return c
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: names.Namespace}
}

func runningPod(name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: meta(name), Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{
		Phase:             corev1.PodRunning,
		ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
	}}
}

func (c *cluster) add(objects ...runtime.Object) {
	for _, object := range objects {
		if err := c.api.Tracker().Add(object); err != nil {
			c.t.Fatal(err)
		}
	}
}

func (c *cluster) now() clusterView {
	return testutil.Must(Admin{Client: c.api}.readCluster(c.t.Context()))
}

func (c *cluster) nodeRollout(node string) nodeRollout {
	all := c.now().nodeRollouts()
	return all[slices.IndexFunc(all, func(n nodeRollout) bool { return n.node.Name == node })]
}

func (c *cluster) editNode(name string, edit func(*corev1.Node)) {
	node := findByName(c.now().objects.Nodes, name)
	edit(node)
	testutil.Must(c.api.CoreV1().Nodes().Update(c.t.Context(), node, metav1.UpdateOptions{}))
}

func (c *cluster) editPod(node string, edit func(*corev1.Pod)) {
	pod := c.nodeRollout(node).step.Pod
	edit(pod)
	testutil.Must(c.api.CoreV1().Pods(names.Namespace).Update(c.t.Context(), pod, metav1.UpdateOptions{}))
}

func (c *cluster) editSet(edit func(*appsv1.DaemonSet)) {
	set := c.now().daemonSet(names.Kubelet)
	edit(set)
	testutil.Must(c.api.AppsV1().DaemonSets(names.Namespace).Update(c.t.Context(), set, metav1.UpdateOptions{}))
}

func (c *cluster) deletePod(name string) {
	if err := c.api.CoreV1().Pods(names.Namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) annotate(node, key string, value any) {
	c.editNode(node, func(n *corev1.Node) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, string(testutil.Must(json.Marshal(value))))
	})
}

func (c *cluster) kill(node string) {
	c.editNode(node, func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
}

func (c *cluster) joinPool(node, pool string) {
	c.editNode(node, func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, names.PoolLabel, pool) })
}

// observe gives each new template its revision.
func (c *cluster) observe() {
	s := c.now()
	for _, set := range s.objects.DaemonSets {
		if set.UID == "" {
			set.UID = types.UID(set.Name)
		}
		set.Status.ObservedGeneration = set.Generation
		testutil.Must(c.api.AppsV1().DaemonSets(names.Namespace).Update(c.t.Context(), set, metav1.UpdateOptions{}))
		history, last := s.revisionsOf(set), new(appsv1.DaemonSet)
		if len(history) > 0 && json.Unmarshal(history[0].Data.Raw, last) == nil &&
			equality.Semantic.DeepEqual(last.Spec.Template, set.Spec.Template) {
			continue
		}
		revision := &appsv1.ControllerRevision{ObjectMeta: meta(fmt.Sprint(set.Name, "-", len(history)+1)), Revision: int64(len(history) + 1)}
		revision.Labels, revision.Annotations = map[string]string{appsv1.DefaultDaemonSetUniqueLabelKey: revision.Name}, set.Annotations
		revision.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		revision.Data.Raw = fmt.Appendf(nil, `{"spec":{"template":{"$patch":"replace",%s}}`, testutil.Must(json.Marshal(set.Spec.Template))[1:])
		c.add(revision)
	}
}

// deliver gives a node a pod of its present template, beside any that it has.
func (c *cluster) deliver(node string) {
	c.observe()
	if c.nodeRollout(node).podIsCurrent {
		return
	}
	s, set := c.now(), c.nodeRollout(node).set
	revision := s.revisionsOf(set)[0]
	pod := runningPod(revision.Name+"-"+node, node)
	pod.Labels, pod.OwnerReferences, pod.CreationTimestamp = revision.Labels, revision.OwnerReferences, metav1.Unix(revision.Revision, 0)
	c.add(pod)
}

// reportProgress writes a node's Progress for its current change.
func (c *cluster) reportProgress(node string, progress rollout.Progress) {
	n := c.nodeRollout(node)
	progress.Change, progress.Version = n.step.Wanted.Change, rollout.VersionOf(n.set)
	c.annotate(node, names.RolloutAnnotation, progress)
}

func (c *cluster) pass(node string) {
	c.reportProgress(node, rollout.Progress{Done: true})
	c.annotate(node, names.StatusAnnotation,
		report.Node{Kubelet: report.Kubelet{Seat: report.ByPod, Version: c.nodeRollout(node).wantedVersion()}})
}

func (c *cluster) makeReady(node string) {
	c.editPod(node, func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	})
}

func (c *cluster) retireOld(node string) {
	target := c.nodeRollout(node).step.Pod
	for _, pod := range c.now().objects.Pods {
		if pod.Spec.NodeName == node && rollout.DaemonSetOf(pod) != "" && pod.Name != target.Name {
			c.deletePod(pod.Name)
		}
	}
}

func (c *cluster) roll(nodes ...string) {
	for _, node := range nodes {
		c.deliver(node)
		c.pass(node)
		c.makeReady(node)
		c.retireOld(node)
	}
}

// writes counts the changes that run makes.
func (c *cluster) writes(run func()) int {
	c.api.ClearActions()
	run()
	return len(slices.DeleteFunc(c.api.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() == "get" || a.GetVerb() == "list" }))
}
