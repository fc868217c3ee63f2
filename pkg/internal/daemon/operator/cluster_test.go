package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const version = "1.34.1"

// cluster is an API whose workloads roll out at once, and whose nodes answer while a test waits.
type cluster struct {
	*api
	adopted bool
	// answers are by a node's name and an action. Any other order is done.
	answers map[string]v1alpha1.StepResult
	// taken lists the orders as the nodes take them, and last is each node's last one.
	taken []string
	last  map[string]v1alpha1.NodeStepSpec
	stop  func()
}

func nodeNames() []string { return []string{"cp", "w-1", "w-2"} }

// simulate runs test on a simulated clock, with a controller.
func simulate(t *testing.T, adopted bool, test func(*testing.T, *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			api:     &api{t: t, rules: map[string][]rbacv1.PolicyRule{}, objects: map[string]json.RawMessage{}},
			adopted: adopted, answers: map[string]v1alpha1.StepResult{}, last: map[string]v1alpha1.NodeStepSpec{},
		}
		c.install()
		for _, name := range nodeNames() {
			c.addNode(name)
		}
		c.start()
		defer func() { c.stop() }()
		test(t, c)
	})
}

func (c *cluster) install() {
	settings := config.Cluster{KubernetesVersion: version, Node: config.Node{Name: "cp", Addresses: []string{"192.0.2.10"}}}
	settings.Default(config.Host{})
	objects := testutil.Must(manifest.Objects(settings, nil))
	if c.adopted {
		objects = nil
		text := testutil.Must(manifest.Fill("bootlet-controller.yaml", object{"Adopted": true, "Images": object{"Pause": "pause"}}))
		for _, o := range testutil.Must(apply.Parse("adopted", text)) {
			objects = append(objects, o.Unstructured)
		}
	}
	c.grant(objects)
	for _, o := range objects {
		o.Object["status"] = object{"desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberReady": 1, "availableReplicas": 9}
		prefix := strings.Replace("/apis/"+o.GetAPIVersion(), "/apis/v1", "/api/v1", 1)
		c.patch(path.Join(prefix, "namespaces", o.GetNamespace(), strings.ToLower(o.GetKind())+"s", o.GetName()), o.Object)
	}
}

func (c *cluster) addNode(name string) {
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{names.AdoptedLabel: fmt.Sprint(c.adopted)}}}
	n.Status.NodeInfo = corev1.NodeSystemInfo{Architecture: "amd64", KubeletVersion: "v" + version}
	if name == "cp" {
		var own report.Node
		for _, component := range names.ControlPlane() {
			own.Checkpoints = append(own.Checkpoints, report.Checkpoint{Name: component, ServedBy: report.ByPod, Settled: true})
		}
		n.Labels[names.ControlPlaneLabel], n.Annotations = "", map[string]string{names.StatusAnnotation: string(testutil.Must(json.Marshal(own)))}
	}
	c.patch(nodesPath+"/"+name, n)
	c.setReady(name, corev1.ConditionTrue)
}

func (c *cluster) setReady(name string, ready corev1.ConditionStatus) {
	c.patch(nodesPath+"/"+name, object{"status": object{"conditions": []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}}})
}

func (c *cluster) node(name string) *corev1.Node {
	return read[*corev1.Node](c.api, nodesPath+"/"+name)
}

func (c *cluster) order(name string) v1alpha1.NodeStepSpec {
	return read[v1alpha1.NodeStep](c.api, nodeStepsPath+"/"+name).Spec
}

func (c *cluster) adminClient() opclient.Client {
	return testutil.Must(opclient.New(&rest.Config{Host: "http://127.0.0.1", Transport: c.api, QPS: -1, UserAgent: adminAgent}))
}

func (c *cluster) start() {
	config := &rest.Config{Host: "http://127.0.0.1", Transport: c.api, QPS: -1}
	config.ContentType = "application/json"
	o := &Operator{
		Client: testutil.Must(kubernetes.NewForConfig(config)), Operations: testutil.Must(opclient.New(config)),
		Adopted: c.adopted, Log: slog.New(slog.DiscardHandler),
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { o.Run(ctx) })
	c.stop = func() { cancel(); running.Wait() }
}

func (c *cluster) create(name string, spec v1alpha1.Spec) {
	c.patch(operationsPath+"/"+name, v1alpha1.Operation{
		TypeMeta:   metav1.TypeMeta{APIVersion: config.APIVersion, Kind: "Operation"},
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now()}, Spec: spec,
	})
}

func (c *cluster) steer(controls v1alpha1.Controls) {
	c.patch(operationsPath+"/op", object{"spec": controls})
}

func (c *cluster) status(name string) v1alpha1.Status {
	return read[v1alpha1.Operation](c.api, operationsPath+"/"+name).Status
}

func (c *cluster) answerOrders() {
	for _, name := range nodeNames() {
		order := c.order(name)
		if ready, _ := kubeobject.NodeReady(c.node(name)); order.ID == "" || ready != corev1.ConditionTrue {
			continue
		}
		what := name + " " + string(order.Action)
		if order.ID != c.last[name].ID {
			c.taken, c.last[name] = append(c.taken, order.Operation+": "+what), order
		}
		answer := c.answers[what]
		answer.ID, answer.State = order.ID, cmp.Or(answer.State, v1alpha1.StateDone)
		annotations := object{names.StepAnnotation: string(testutil.Must(json.Marshal(answer)))}
		c.patch(nodesPath+"/"+name, object{"metadata": object{"annotations": annotations}})
	}
}

// until gives up before the controller's periodic look, so that a missed signal shows.
func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(poll) {
		synctest.Wait()
		c.answerOrders()
		if holds() {
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain for %s; the nodes took %q", what, c.taken)
		}
	}
}

func (c *cluster) untilPhase(name string, phase v1alpha1.Phase) {
	c.t.Helper()
	c.until(name+" to be "+string(phase), func() bool { return c.status(name).Phase == phase })
}

func (c *cluster) untilTaken(order string) {
	c.t.Helper()
	c.until(order, func() bool { return slices.Contains(c.taken, order) })
}

func (c *cluster) wantTaken(want ...string) {
	c.t.Helper()
	if !slices.Equal(c.taken, want) {
		c.t.Errorf("the nodes took %q, want %q", c.taken, want)
	}
}
