package removenode

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	policyName = "bootlet-removed-nodes"
	// listVariable is the policy's variable with the blocked names, oldest first, as a list that is both CEL and JSON.
	listVariable = "removed"
	// The API server compiles no expression of more than 100,000 characters.
	maxBlocked, maxListBytes = 500, 64 << 10
)

var errBadList = hint.Errorf("the variable %s of ValidatingAdmissionPolicy %s is not a list of names", listVariable, policyName).
	Fix("repair it, or delete the policy")

// blockAndWait blocks the node's registration, and waits until the API server enforces that.
// The kubelet would otherwise register again when the deletion of its pod restarts it.
func (p *Plan) blockAndWait(ctx context.Context, step *ui.Step) error {
	// Each attempt reads the list anew, which settles a conflict with another removal.
	err := wait.Until(ctx, "the policy "+policyName+" to be written", poll, step.SetWaitReason, func(ctx context.Context) error {
		err := BlockRegistration(ctx, p.client, p.name)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || errors.Is(err, errBadList) {
			return wait.Permanent(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return wait.Until(ctx, "the policy "+policyName+" to be in force", poll, step.SetWaitReason, func(ctx context.Context) error {
		switch err := p.dryRunRegistration(ctx); {
		// The survey has shown that the impersonation works. Whichever check refuses this, it refuses the kubelet too.
		case apierrors.IsForbidden(err):
			return nil
		case err == nil || apierrors.IsAlreadyExists(err):
			return errors.New("the API server does not apply it yet")
		default:
			return err
		}
	})
}

// dryRunRegistration creates the Node as its kubelet would, in a dry run.
func (p *Plan) dryRunRegistration(ctx context.Context) error {
	_, err := p.asNode.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.name}},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// readPolicy returns the admission policy and the names that it blocks. The policy is nil if no node has been removed yet.
func readPolicy(ctx context.Context, client kubernetes.Interface) (*admissionv1.ValidatingAdmissionPolicy, []string, error) {
	policy, err := client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(ctx, policyName, metav1.GetOptions{})
	if err != nil {
		return nil, nil, kube.IgnoreNotFound(err)
	}
	var blocked []string
	for _, variable := range policy.Spec.Variables {
		// YAML also reads a list that someone has edited with CEL's single quotes.
		if variable.Name == listVariable && yaml.Unmarshal([]byte(variable.Expression), &blocked) != nil {
			return nil, nil, errBadList
		}
	}
	return policy, blocked, nil
}

// BlockRegistration keeps the named node's kubelet from registering, until its host joins again.
// It does not wait for the policy to take effect.
func BlockRegistration(ctx context.Context, client kubernetes.Interface, name string) error {
	old, blocked, err := readPolicy(ctx, client)
	if err != nil {
		return err
	}
	list := withName(blocked, name)
	policy, err := policyFor(list)
	if err != nil {
		return err
	}
	api := client.AdmissionregistrationV1()
	if old == nil {
		_, err = api.ValidatingAdmissionPolicies().Create(ctx, policy, metav1.CreateOptions{})
	} else if !slices.Equal(list, blocked) {
		old.Spec = policy.Spec
		_, err = api.ValidatingAdmissionPolicies().Update(ctx, old, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	_, err = api.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: policyName},
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: policyName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// withName returns the list with name as its newest entry, and without the oldest entries that no longer fit.
func withName(blocked []string, name string) []string {
	list := append(slices.DeleteFunc(slices.Clone(blocked), func(other string) bool { return other == name }), name)
	for len(list) > maxBlocked || len(strings.Join(list, `","`)) > maxListBytes {
		list = list[1:]
	}
	return list
}

// policyFor renders the admission policy that blocks those names.
func policyFor(blocked []string) (*admissionv1.ValidatingAdmissionPolicy, error) {
	list, err := json.Marshal(blocked)
	if err != nil {
		return nil, err
	}
	data, err := manifest.Fill("removed-nodes.yaml", map[string]string{
		"Policy": policyName, "Variable": listVariable, "List": string(list),
		"UserPrefix": names.NodeUserPrefix, "Annotation": names.IdentityAnnotation,
	})
	if err != nil {
		return nil, err
	}
	policy := &admissionv1.ValidatingAdmissionPolicy{}
	return policy, yaml.UnmarshalStrict(data, policy)
}

// AllowRegistration undoes BlockRegistration for the named node.
func AllowRegistration(ctx context.Context, client kubernetes.Interface, name string) error {
	policy, blocked, err := readPolicy(ctx, client)
	if err != nil || !slices.Contains(blocked, name) {
		return err
	}
	wanted, err := policyFor(slices.DeleteFunc(blocked, func(other string) bool { return other == name }))
	if err != nil {
		return err
	}
	policy.Spec = wanted.Spec
	_, err = client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Update(ctx, policy, metav1.UpdateOptions{})
	return err
}
