package bootstrap

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

func (r *run) applyManifests(ctx context.Context, step *ui.Step) error {
	if err := pivot.Adapt(r.objects, r.kubelet, r.Facts); err != nil {
		return err
	}
	if err := wait.Until(ctx, "the Services' addresses", poll, step.Note, r.freeOrphanedAddresses); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.applyServicesFirst(ctx, step.Note) })
	tasks.Go(func() error {
		return wait.Until(ctx, "the node to register", poll, nil, func(ctx context.Context) error {
			if err := r.LabelControlPlane(ctx, r.Client); err != nil {
				return err
			}
			return addTaints(ctx, r.Client, r.Settings.Name, r.Settings.Taints)
		})
	})
	return tasks.Wait()
}

// freeOrphanedAddresses undoes half a creation. An API server reserves a Service's address before it stores
// the Service. After a power cut in between, it refuses that Service for minutes.
func (r *run) freeOrphanedAddresses(ctx context.Context) error {
	addresses := r.Client.NetworkingV1().IPAddresses()
	list, err := addresses.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil // before 1.33 there are no such objects
	} else if err != nil {
		return err
	}
	for _, address := range list.Items {
		parent := address.Spec.ParentRef
		if parent == nil || !slices.ContainsFunc(r.objects, func(o apply.Object) bool {
			return o.GetKind() == "Service" && o.GetName() == parent.Name && cmp.Or(o.GetNamespace(), metav1.NamespaceDefault) == parent.Namespace
		}) {
			continue
		}
		_, err := r.Client.CoreV1().Services(parent.Namespace).Get(ctx, parent.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			err = addresses.Delete(ctx, address.Name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
