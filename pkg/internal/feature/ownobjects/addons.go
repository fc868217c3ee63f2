package ownobjects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	addonPoll    = 500 * time.Millisecond
	addonTimeout = 5 * time.Minute
)

// UpdateAddons makes the cluster run the add-ons of its settings, in this release's versions, and no others of bootlet's.
// It keeps a user's edits: of an object that exists, it changes only a role's rules and a workload's images.
func UpdateAddons(ctx context.Context, admin *rest.Config, cluster config.Cluster) error {
	everything := cluster
	everything.Profile, everything.Addons = config.Standard, config.OptionalAddons()
	everything.PodNetwork, everything.NetworkPolicy = config.Addon{}, config.Addon{}
	known, knownErr := manifest.AddonObjects(everything)
	wanted, wantedErr := manifest.AddonObjects(cluster)
	if err := errors.Join(knownErr, wantedErr); err != nil {
		return err
	}
	eachObject := func(objects []*unstructured.Unstructured, do func(addonObject, context.Context) error) error {
		return forEachObject(ctx, admin, cluster, objects, do)
	}
	unwanted := slices.DeleteFunc(known, func(o *unstructured.Unstructured) bool {
		return slices.ContainsFunc(wanted, func(w *unstructured.Unstructured) bool { return addonOf(w) == addonOf(o) })
	})
	slices.Reverse(unwanted)
	// Nothing changes if the user has installed one of the same programs.
	for _, step := range []func() error{
		func() error { return eachObject(wanted, addonObject.checkNotUsers) },
		func() error { return eachObject(unwanted, addonObject.remove) },
		func() error { return eachObject(wanted, addonObject.update) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return eachObject(wanted, addonObject.checkAvailable)
}

// SwitchAddon creates the objects of kube-proxy or CoreDNS that the cluster lacks or, if its settings leave that out, deletes them.
// It changes no object of those names that the user has made. noUpstream says that the hosts have no resolver to forward to.
func SwitchAddon(ctx context.Context, admin *rest.Config, cluster config.Cluster, name string, noUpstream bool) error {
	objects, err := manifest.ObjectsOfAddon(cluster, name)
	for _, object := range objects {
		if noUpstream {
			err = errors.Join(err, manifest.DropForwarding(object))
		}
	}
	if err != nil {
		return err
	}
	if cluster.IsDisabled(name) {
		slices.Reverse(objects)
		return forEachObject(ctx, admin, cluster, objects, addonObject.deleteIfOwn)
	}
	if err := forEachObject(ctx, admin, cluster, objects, addonObject.checkNotMadeByUser); err != nil {
		return err
	}
	return forEachObject(ctx, admin, cluster, objects, addonObject.createIfMissing)
}

// isMadeByBootlet tells by an object's field managers, since those of kube-proxy and CoreDNS have no label of bootlet's.
// An object with nothing but a name, such as a ServiceAccount, has no manager.
func isMadeByBootlet(live metav1.Object) bool {
	managers := live.GetManagedFields()
	return len(managers) == 0 ||
		slices.ContainsFunc(managers, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == apply.FieldManager })
}

func (o addonObject) checkNotMadeByUser(ctx context.Context) error {
	live, err := o.client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if err != nil || isMadeByBootlet(live) {
		return kube.IgnoreNotFound(err)
	}
	return wait.Permanent(hint.Errorf("the %s %s exists, and is not bootlet's", o.GetKind(), o.GetName()).Fix("uninstall your own first"))
}

func (o addonObject) deleteIfOwn(ctx context.Context) error {
	live, err := o.client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if err == nil && isMadeByBootlet(live) {
		err = o.client.Delete(ctx, o.GetName(), metav1.DeleteOptions{})
	}
	return kube.IgnoreNotFound(err)
}

// forEachObject calls do for one object after another, each until it succeeds.
func forEachObject(ctx context.Context, admin *rest.Config, cluster config.Cluster, objects []*unstructured.Unstructured,
	do func(addonObject, context.Context) error,
) error {
	client, err := dynamic.NewForConfig(admin)
	if err != nil {
		return err
	}
	retry := wait.Options{Interval: addonPoll, Timeout: cluster.Kubelet.Seat.ScaleDuration(addonTimeout)}
	for _, object := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		o := addonObject{object, client.Resource(resource).Namespace(object.GetNamespace())}
		if err := retry.Until(ctx, o.GetKind()+" "+o.GetName(), func(ctx context.Context) error { return do(o, ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// createIfMissing reads first, since the API refuses a Service that exists for its address, and not for its name.
func (o addonObject) createIfMissing(ctx context.Context) error {
	_, err := o.client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = o.client.Create(ctx, o.Unstructured, metav1.CreateOptions{FieldManager: apply.FieldManager})
	}
	return err
}

func addonOf(object metav1.Object) string { return object.GetLabels()[names.AddonLabel] }

// addonObject is an object as bootlet renders it, with the client for its live version.
type addonObject struct {
	*unstructured.Unstructured
	client dynamic.ResourceInterface
}

func (o addonObject) checkNotUsers(ctx context.Context) error {
	live, err := o.client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if err != nil || manifest.IsAddon(live) {
		return kube.IgnoreNotFound(err)
	}
	return wait.Permanent(hint.Errorf("the %s %s exists, and is not bootlet's", o.GetKind(), o.GetName()).
		Fix("uninstall your own %s, or leave bootlet's out", addonOf(o)))
}

// remove deletes the object if it is bootlet's, and fails until it is gone with its pods. A Namespace stays, with what users put there.
func (o addonObject) remove(ctx context.Context) error {
	live, err := o.client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if err != nil || !manifest.IsAddon(live) || o.GetKind() == "Namespace" {
		return kube.IgnoreNotFound(err)
	}
	// A pod on a node that is away never ends, so the wait is bounded.
	if since := live.GetDeletionTimestamp(); since != nil && time.Since(since.Time) > time.Minute {
		return nil
	}
	var options metav1.DeleteOptions
	if o.GetKind() == "DaemonSet" {
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	}
	if err := o.client.Delete(ctx, o.GetName(), options); err != nil || options.PropagationPolicy == nil {
		return kube.IgnoreNotFound(err)
	}
	return errors.New("its pods are ending")
}

// update creates the object, or else sets its rules or its images.
func (o addonObject) update(ctx context.Context) error {
	_, err := o.client.Create(ctx, o.Unstructured, metav1.CreateOptions{FieldManager: apply.FieldManager})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	var patch []byte
	switch o.GetKind() {
	case "Role", "ClusterRole":
		patch, err = json.Marshal(map[string]any{"rules": o.Object["rules"]})
	case "DaemonSet", "Deployment":
		var workload appsv1.Deployment
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &workload)
		for _, c := range workload.Spec.Template.Spec.Containers {
			patch = fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%q}]}}}}`, c.Name, c.Image)
		}
	default:
		return nil
	}
	if err == nil {
		_, err = o.client.Patch(ctx, o.GetName(), types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: apply.FieldManager})
	}
	return err
}

// checkAvailable fails until a Deployment has rolled out.
func (o addonObject) checkAvailable(ctx context.Context) error {
	if o.GetKind() != "Deployment" {
		return nil
	}
	live, err := o.client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &deployment); err != nil {
		return err
	}
	return kubeobject.CheckDeploymentRolledOut(&deployment)
}
