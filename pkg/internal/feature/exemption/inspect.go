package exemption

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// DownWebhook is a webhook that fails closed and cannot be called, so that every request which it matches is refused.
type DownWebhook struct {
	Hook
	Cause string
}

// DownWebhooks returns the fail-closed webhooks whose Service is missing or has no ready endpoint.
// If there are none, it creates a pod as a dry run, to find a webhook that fails for another reason.
func (c Client) DownWebhooks(ctx context.Context) ([]DownWebhook, error) {
	hooks, err := c.listHooks(ctx)
	hooks = slices.DeleteFunc(hooks, func(hook Hook) bool { return hook.Webhook == "" || hook.spec.FailurePolicy == admissionv1.Ignore })
	if err != nil || len(hooks) == 0 {
		return nil, err
	}
	var down []DownWebhook
	for _, hook := range hooks {
		cause, err := c.serviceProblem(ctx, hook.spec.ClientConfig.Service)
		if err != nil {
			return nil, err
		}
		if cause != "" {
			down = append(down, DownWebhook{hook, cause})
		}
	}
	if len(down) > 0 {
		return down, nil
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "bootlet-dry-run-"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "pause", Image: "pause"}}},
	}
	_, err = c.core.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// Only a failed call of a webhook is an internal error. A webhook that denies the pod is up.
	if !kube.IsRefusal(err) {
		return nil, err
	} else if !apierrors.IsInternalError(err) {
		return nil, nil
	}
	for _, hook := range hooks {
		if hook.isNamedInMessage(err) {
			down = append(down, DownWebhook{hook, err.Error()})
		}
	}
	return down, nil
}

// serviceProblem says why a webhook's Service cannot be reached, or returns "". ref is nil for a webhook that has a URL.
func (c Client) serviceProblem(ctx context.Context, ref *admissionv1.ServiceReference) (string, error) {
	if ref == nil {
		return "", nil
	}
	service, err := c.core.CoreV1().Services(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Sprintf("its Service %s/%s does not exist", ref.Namespace, ref.Name), nil
	} else if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return "", err
	}
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + ref.Name}
	list, err := c.core.DiscoveryV1().EndpointSlices(ref.Namespace).List(ctx, ofService)
	if err != nil {
		return "", err
	}
	for _, slice := range list.Items {
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			return "", nil
		}
	}
	return fmt.Sprintf("its Service %s/%s has no ready endpoint", ref.Namespace, ref.Name), nil
}

// RefusedPods returns the API server's refusal for each of bootlet's DaemonSets whose missing pod is refused by admission.
func (c Client) RefusedPods(ctx context.Context) (refusals []string, err error) {
	sets, err := c.listDaemonSets(ctx)
	if err != nil {
		return nil, err
	}
	sets = slices.DeleteFunc(sets, hasAllPods)
	for i, result := range concurrently(sets, func(set appsv1.DaemonSet) error { return c.dryRun(ctx, set, "") }) {
		if kube.IsRefusal(result) && !cannotImpersonate(result) {
			refusals = append(refusals, sets[i].Name+": "+result.Error())
		} else {
			err = errors.Join(err, result)
		}
	}
	return refusals, err
}

// cannotImpersonate reports whether err says that the caller may not impersonate the DaemonSet controller's ServiceAccount.
func cannotImpersonate(err error) bool {
	refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && refusal.ErrStatus.Details != nil && refusal.ErrStatus.Details.Kind == "serviceaccounts"
}
