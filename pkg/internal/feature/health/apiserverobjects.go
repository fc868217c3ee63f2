package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func dryRun() []string { return []string{metav1.DryRunAll} }

// createPrivilegedPod submits a pod like the kubelet's, in a dry run, and returns it as it would be stored.
func (s apiServerSuite) createPrivilegedPod(ctx context.Context, namespace string) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "bootlet-check-"}, Spec: corev1.PodSpec{
		PriorityClassName: "system-node-critical",
		Containers:        []corev1.Container{{Name: "check", Image: "pause", SecurityContext: &corev1.SecurityContext{Privileged: new(true)}}},
	}}
	return s.admin.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun()})
}

// admitsPods submits a pod and a Service, and looks for what the default admission plugins add to a pod.
func (s apiServerSuite) admitsPods(ctx context.Context) error {
	pod, err := s.createPrivilegedPod(ctx, names.Namespace)
	switch {
	case err != nil:
		return failed("creating a privileged pod in "+names.Namespace, err)
	case pod.Spec.ServiceAccountName == "":
		return errors.New("a new pod gets no ServiceAccount, and so no token")
	case pod.Spec.Priority == nil:
		return errors.New("a new pod gets no priority from its class")
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{GenerateName: "bootlet-check-"}}
	service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
	_, err = s.admin.CoreV1().Services(names.Namespace).Create(ctx, service, metav1.CreateOptions{DryRun: dryRun()})
	return failed("creating a Service", err)
}

// enforcesPodSecurity submits a privileged pod to a namespace whose Pod Security level is restricted.
func (s apiServerSuite) enforcesPodSecurity(ctx context.Context) error {
	_, err := s.createPrivilegedPod(ctx, names.CanaryNamespace)
	if apierrors.IsInvalid(err) {
		return nil
	}
	return mustRefuse("a privileged pod is admitted to a restricted namespace", err)
}

// servesAPIs compares the stable resources of Kubernetes itself with the serving server's. An upgrade may remove the others.
func (s apiServerSuite) servesAPIs(ctx context.Context) error {
	wanted, wantedErr := stableResources(ctx, s.serving)
	served, servedErr := stableResources(ctx, s.admin)
	if err := cmp.Or(wantedErr, servedErr); err != nil {
		return failed("listing the APIs", err)
	}
	if missing := sets.List(wanted.Difference(served)); len(missing) > 0 {
		return fmt.Errorf("it does not serve %s", strings.Join(missing, ", "))
	}
	return nil
}

// stableResources lists a server's built-in resources whose version is neither alpha nor beta, such as apps/v1/deployments.
func stableResources(ctx context.Context, client kubernetes.Interface) (sets.Set[string], error) {
	const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	resources := sets.New[string]()
	for _, path := range []string{"/api", "/apis"} {
		var list apidiscoveryv2.APIGroupDiscoveryList
		body, err := client.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", aggregated).DoRaw(ctx)
		if err = cmp.Or(err, json.Unmarshal(body, &list)); err != nil {
			return nil, err
		}
		for _, group := range list.Items {
			for _, v := range group.Versions {
				version := schema.GroupVersion{Group: group.Name, Version: v.Version}
				if strings.ContainsAny(v.Version, "ab") || !scheme.Scheme.IsVersionRegistered(version) {
					continue
				}
				for _, resource := range v.Resources {
					resources.Insert(version.String() + "/" + resource.Resource)
				}
			}
		}
	}
	return resources, nil
}

// reachesExtensions asks each available extension API server, such as metrics-server, through this server.
// A server that has failed this before must reach the unavailable ones too, or it would pass with none to ask.
func (s apiServerSuite) reachesExtensions(ctx context.Context) error {
	var list struct {
		Items []struct {
			Spec struct {
				Group, Version string
				Service        *struct{}
			}
			Status struct{ Conditions []metav1.Condition }
		}
	}
	body, err := s.serving.CoreV1().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err = cmp.Or(err, json.Unmarshal(body, &list)); err != nil {
		return failed("listing the APIServices", err)
	}
	askAll := slices.Contains(s.failedEarlier, checks.ExtensionAPIs)
	for _, item := range list.Items {
		if api := item.Spec; api.Service != nil && (askAll || meta.IsStatusConditionTrue(item.Status.Conditions, "Available")) {
			err := s.admin.CoreV1().RESTClient().Get().AbsPath("/apis", api.Group, api.Version).MaxRetries(0).Do(ctx).Error()
			if err != nil {
				return failed("asking for "+api.Group+"/"+api.Version, err)
			}
		}
	}
	return nil
}
