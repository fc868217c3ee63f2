package exemption

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// Hook is one admission webhook or admission policy.
type Hook struct {
	// Kind and Object name the API object. Webhook is one of its webhooks, and empty for a policy.
	Kind, Object, Webhook string

	resource schema.GroupVersionResource
	spec     hookSpec
}

// hookSpec has the fields of a webhook, or of a policy's spec, that this package reads.
type hookSpec struct {
	Name             string                           `json:"name"`
	ClientConfig     admissionv1.WebhookClientConfig  `json:"clientConfig"`
	FailurePolicy    admissionv1.FailurePolicyType    `json:"failurePolicy"`
	Rules            []admissionv1.RuleWithOperations `json:"rules"`
	MatchConstraints admissionv1.MatchResources       `json:"matchConstraints"`
	MatchConditions  []admissionv1.MatchCondition     `json:"matchConditions"`
}

// String describes the hook for messages.
func (h Hook) String() string {
	if h.Webhook == "" {
		return h.Kind + " " + h.Object
	}
	return fmt.Sprintf("webhook %s of %s %s", h.Webhook, h.Kind, h.Object)
}

func (h Hook) id() string { return h.Kind + "/" + h.Object + "/" + h.Webhook }

func (h Hook) hasCondition(condition string) bool {
	return slices.ContainsFunc(h.spec.MatchConditions, func(c admissionv1.MatchCondition) bool { return c.Name == condition })
}

// isNamedInMessage reports whether the API server's error quotes this hook's name.
// It has to match text, because the API server says in no other way which hook refused a request.
func (h Hook) isNamedInMessage(refusal error) bool {
	if h.Webhook == "" {
		return strings.Contains(refusal.Error(), "'"+h.Object+"'")
	}
	return strings.Contains(refusal.Error(), `"`+h.Webhook+`"`)
}

// matchesBuiltIn reports whether the hook matches resources of Kubernetes or bootlet, and not only those of other projects.
func (h Hook) matchesBuiltIn() bool {
	rules := slices.Clone(h.spec.Rules)
	for _, rule := range h.spec.MatchConstraints.ResourceRules {
		rules = append(rules, rule.RuleWithOperations)
	}
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.APIGroups, func(group string) bool {
			return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") || group == "bootlet.io"
		})
	})
}

// listHooks lists the cluster's webhooks and policies, each from the newest API version that serves it.
func (c Client) listHooks(ctx context.Context) ([]Hook, error) {
	var all []Hook
	for _, kind := range []struct {
		resource string
		versions []string
	}{
		{"mutatingwebhookconfigurations", []string{"v1"}},
		{"validatingwebhookconfigurations", []string{"v1"}},
		{"validatingadmissionpolicies", []string{"v1"}},
		{"mutatingadmissionpolicies", []string{"v1", "v1beta1", "v1alpha1"}},
	} {
		for _, version := range kind.versions {
			resource := schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: kind.resource}
			list, err := c.objects.Resource(resource).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			for _, object := range list.Items {
				for _, fields := range hookFields(&object) {
					hook := Hook{Kind: object.GetKind(), Object: object.GetName(), resource: resource}
					if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &hook.spec); err != nil {
						return nil, fmt.Errorf("%s: %w", hook, err)
					}
					hook.Webhook = hook.spec.Name
					all = append(all, hook)
				}
			}
			break
		}
	}
	return all, nil
}

// hookFields returns a configuration's webhooks, or a policy's spec. Changing the maps changes object.
func hookFields(object *unstructured.Unstructured) []map[string]any {
	webhooks, _ := object.Object["webhooks"].([]any) // a policy has none
	var all []map[string]any
	for _, item := range append(slices.Clone(webhooks), object.Object["spec"]) {
		if fields, isObject := item.(map[string]any); isObject {
			all = append(all, fields)
		}
	}
	return all
}

// editConditions removes a hook's match conditions of one name, and adds others. It edits the object untyped, which keeps the fields
// of a newer Kubernetes. Admission does not apply to these objects, so no hook can refuse the change.
func (c Client) editConditions(ctx context.Context, hook Hook, remove string, add ...admissionv1.MatchCondition) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := c.objects.Resource(hook.resource).Get(ctx, hook.Object, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, fields := range hookFields(object) {
			if name, _ := fields["name"].(string); name == hook.Webhook {
				replaceConditions(fields, remove, add)
			}
		}
		_, err = c.objects.Resource(hook.resource).Update(ctx, object, metav1.UpdateOptions{})
		return err
	})
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("change the match conditions of %s: %w", hook, err)
	}
	return nil
}

func replaceConditions(fields map[string]any, remove string, add []admissionv1.MatchCondition) {
	conditions, _ := fields["matchConditions"].([]any) // most have none
	conditions = slices.DeleteFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any) // the API server has checked it
		return condition["name"] == remove
	})
	for _, condition := range add {
		conditions = append(conditions, map[string]any{"name": condition.Name, "expression": condition.Expression})
	}
	fields["matchConditions"] = conditions
	if len(conditions) == 0 {
		delete(fields, "matchConditions")
	}
}
