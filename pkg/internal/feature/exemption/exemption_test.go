package exemption

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const usersHooks = `
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: storage}
  webhooks:
    - {name: claims.example.com, rules: [{apiGroups: [example.com]}]}
    - {name: pods.example.com, rules: [{apiGroups: [""]}], newerField: kept, matchConditions: [{name: own, expression: "true"}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: images}
  spec: {matchConstraints: {resourceRules: [{apiGroups: ["*"]}]}}
`

const webhook, policy = "pods.example.com", "images"

// testCluster has bootlet's DaemonSets and the user's hooks.
type testCluster struct {
	Client
	t        *testing.T
	settings config.Cluster
	api      *fake.Clientset
	store    *dynamicfake.FakeDynamicClient
	// answers are by a webhook's or policy's name. A hook without one admits every pod.
	answers map[string]func(*corev1.Pod) error
}

func down(*corev1.Pod) error {
	return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: service not found", webhook))
}

func deny(pod *corev1.Pod) error {
	return apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, errors.New("ValidatingAdmissionPolicy '"+policy+"' denied request"))
}

func parseHooks(t *testing.T) (objects []runtime.Object) {
	t.Helper()
	var items []map[string]any
	testutil.NoError(t, yaml.Unmarshal([]byte(usersHooks), &items))
	for _, item := range items {
		objects = append(objects, &unstructured.Unstructured{Object: item})
	}
	return objects
}

func newTestCluster(t *testing.T, answers map[string]func(*corev1.Pod) error) *testCluster {
	t.Helper()
	c := &testCluster{t: t, answers: answers, api: fake.NewClientset()}
	c.settings.Node = config.Node{Name: "node-1", Addresses: []string{"192.0.2.10"}}
	c.settings.Default(config.Host{})
	rendered, err := manifest.DaemonSets(c.settings)
	testutil.NoError(t, err)
	for _, set := range rendered {
		testutil.NoError(t, c.api.Tracker().Add(set))
	}
	lists := map[schema.GroupVersionResource]string{}
	for resource, kind := range map[string]string{
		"mutatingwebhookconfigurations": "MutatingWebhookConfiguration", "validatingwebhookconfigurations": "ValidatingWebhookConfiguration",
		"mutatingadmissionpolicies": "MutatingAdmissionPolicy", "validatingadmissionpolicies": "ValidatingAdmissionPolicy",
	} {
		lists[schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: resource}] = kind + "List"
	}
	c.store = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, parseHooks(t)...)
	c.Client = Client{core: c.api, objects: c.store, asController: c.api}
	c.api.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		create := action.(clienttesting.CreateActionImpl)
		if len(create.CreateOptions.DryRun) == 0 {
			t.Error("a pod is created in earnest")
		}
		return true, nil, c.admit(create.Object.(*corev1.Pod))
	})
	return c
}

// admit simulates the API server, which gives the first refusal. The scenarios try the condition's expression itself.
func (c *testCluster) admit(pod *corev1.Pod) error {
	hooks, err := c.listHooks(c.t.Context())
	for _, hook := range hooks {
		answer := c.answers[shortName(hook)]
		if answer == nil || hook.hasCondition(OwnPodsCondition) && pod.Annotations[askAnnotation] != hook.id() {
			continue
		}
		if err := answer(pod); err != nil {
			return err
		}
	}
	return err
}

func shortName(hook Hook) string { return cmp.Or(hook.Webhook, hook.Object) }

// lackPod makes a DaemonSet of that name, as an edited copy of another, whose pod is missing.
func (c *testCluster) lackPod(name, copyOf string, edit func(*corev1.Container)) {
	sets := c.api.AppsV1().DaemonSets(names.Namespace)
	set, err := sets.Get(c.t.Context(), copyOf, metav1.GetOptions{})
	testutil.NoError(c.t, err)
	set.Name, set.Status = name, appsv1.DaemonSetStatus{DesiredNumberScheduled: 1}
	edit(&set.Spec.Template.Spec.Containers[0])
	if name == copyOf {
		testutil.NoError(c.t, sets.Delete(c.t.Context(), name, metav1.DeleteOptions{}))
	}
	testutil.NoError(c.t, c.api.Tracker().Add(set))
}

func unedited(*corev1.Container) {}

func (c *testCluster) expectChange(change func(context.Context, config.Cluster) ([]Hook, error), want ...string) {
	c.t.Helper()
	hooks, err := change(c.t.Context(), c.settings)
	var got []string
	for _, hook := range hooks {
		got = append(got, shortName(hook))
	}
	slices.Sort(got)
	if err != nil || !slices.Equal(got, want) {
		c.t.Fatalf("changed %q, want %q (%v)", got, want, err)
	}
}

func (c *testCluster) expectHooksAsTheUserWroteThem() {
	c.t.Helper()
	for _, object := range parseHooks(c.t) {
		want := object.(*unstructured.Unstructured)
		resource, _ := meta.UnsafeGuessKindToResource(want.GroupVersionKind())
		got, err := c.store.Resource(resource).Get(c.t.Context(), want.GetName(), metav1.GetOptions{})
		if err != nil || !equality.Semantic.DeepEqual(got, want) {
			c.t.Errorf("got %v (%v), want %v", got, err, want)
		}
	}
}

func TestAHookIsExemptedOnlyWhileItRefusesAPodThatIsMissing(t *testing.T) {
	c := newTestCluster(t, map[string]func(*corev1.Pod) error{webhook: down, policy: deny})
	c.expectChange(c.Add)
	c.lackPod(names.Scheduler, names.Scheduler, unedited)
	c.expectChange(c.Add, webhook)
	c.expectChange(c.Add, policy)
	c.expectChange(c.Add)
	c.expectChange(c.RemoveUnneeded)

	c.answers[webhook] = func(*corev1.Pod) error { return context.DeadlineExceeded }
	delete(c.answers, policy)
	c.expectChange(c.RemoveUnneeded, policy)
	delete(c.answers, webhook)
	c.expectChange(c.RemoveUnneeded, webhook)
	c.expectHooksAsTheUserWroteThem()
}

func TestNoEditOrNameGetsAroundAPolicy(t *testing.T) {
	const pool = names.PoolPrefix + "gpu"
	otherImage := func(container *corev1.Container) { container.Image = "example.com/other" }
	denyOtherImage := func(pod *corev1.Pod) error {
		if pod.Spec.Containers[0].Image == "example.com/other" {
			return deny(pod)
		}
		return nil
	}
	for name, tc := range map[string]struct {
		set, copyOf string
		edit        func(*corev1.Container)
		answer      func(*corev1.Pod) error
		exempted    []string
	}{
		"an edit that the policy forbids":      {names.Scheduler, names.Scheduler, otherImage, denyOtherImage, nil},
		"a user's DaemonSet":                   {"logs", names.Kubelet, unedited, deny, nil},
		"another program under a pool's name":  {pool, names.Kubelet, otherImage, deny, nil},
		"a pool with its own version, refused": {pool, names.Kubelet, func(c *corev1.Container) { c.Env = nil }, deny, []string{policy}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTestCluster(t, map[string]func(*corev1.Pod) error{policy: tc.answer})
			c.lackPod(tc.set, tc.copyOf, tc.edit)
			c.expectChange(c.Add, tc.exempted...)

			testutil.NoError(t, c.BeginRecovery(t.Context(), c.settings))
			hooks, err := c.ListExempting(t.Context())
			testutil.NoError(t, err)
			named := strings.Contains(hooks[1].spec.MatchConditions[0].Expression, tc.set)
			if own := tc.set == names.Scheduler || tc.exempted != nil; named != own {
				t.Errorf("the condition names %s: %t", tc.set, named)
			}
		})
	}
}

func TestARecoveryLeavesOnlyTheExemptionsThatAreStillNeeded(t *testing.T) {
	c := newTestCluster(t, map[string]func(*corev1.Pod) error{webhook: down})
	conditions := func() string {
		hooks, err := c.listHooks(t.Context())
		testutil.NoError(t, err)
		var all []string
		for _, hook := range hooks {
			for _, condition := range hook.spec.MatchConditions {
				all = append(all, shortName(hook)+":"+strings.TrimPrefix(condition.Name, "bootlet.io/"))
			}
		}
		return strings.Join(all, " ")
	}
	for range 2 {
		testutil.NoError(t, c.BeginRecovery(t.Context(), c.settings))
		const want = "pods.example.com:own pods.example.com:own-pods pods.example.com:recovery images:own-pods images:recovery"
		if got := conditions(); got != want {
			t.Fatalf("during the recovery: %s", got)
		}
	}
	testutil.NoError(t, c.EndRecovery(t.Context()))
	c.expectChange(c.RemoveUnneeded, policy)
	if got := conditions(); got != "pods.example.com:own pods.example.com:own-pods" {
		t.Errorf("after the recovery: %s", got)
	}
}

func TestOnlyARecoverysConditionNamesItsUserAndNode(t *testing.T) {
	for _, node := range []string{"", "node-1"} {
		match, err := scope{[]string{"kubelet", "kubelet-pool-a.b"}, node}.condition(Hook{Kind: "K", Object: "o"})
		testutil.NoError(t, err)
		for text, want := range map[string]bool{
			"^(kubelet|kubelet-pool-a[.]b)-$": true, `"K/o/"`: true, RecoveryUser: node != "", "system:node:node-1": node != "", "<no value>": false,
		} {
			if strings.Contains(match.Expression, text) != want {
				t.Errorf("that it holds %q is not %t:\n%s", text, want, match.Expression)
			}
		}
	}
}
