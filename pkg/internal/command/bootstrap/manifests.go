package bootstrap

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// applyManifests applies the asset directory's objects, and meanwhile labels and taints this host's Node.
func (b *bootstrapper) applyManifests(ctx context.Context, step *ui.Step) error {
	if err := pivot.AdaptManifests(b.objects, b.kubelet, b.HostInfo); err != nil {
		return err
	}
	if err := wait.Until(ctx, "the Services' addresses", poll, step.SetWaitReason, b.freeOrphanedAddresses); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return b.applyServicesFirst(ctx, step.SetWaitReason) })
	tasks.Go(func() error {
		return wait.Until(ctx, "the node to register", poll, nil, func(ctx context.Context) error {
			if err := b.LabelControlPlane(ctx, b.Client); err != nil {
				return err
			}
			return addTaints(ctx, b.Client, b.Settings.Name, b.Settings.Taints)
		})
	})
	return tasks.Wait()
}

// freeOrphanedAddresses deletes the IPAddress objects of the manifests' Services that do not exist.
// An API server reserves the address before it stores the Service, and after a power cut in between it refuses that Service for minutes.
func (b *bootstrapper) freeOrphanedAddresses(ctx context.Context) error {
	addresses := b.Client.NetworkingV1().IPAddresses()
	list, err := addresses.List(ctx, metav1.ListOptions{})
	if err != nil {
		return kube.IgnoreNotFound(err) // before 1.33 there are no such objects
	}
	for _, address := range list.Items {
		parent := address.Spec.ParentRef
		if parent == nil || !slices.ContainsFunc(b.objects, func(o apply.Object) bool {
			return o.GetKind() == "Service" && o.GetName() == parent.Name && cmp.Or(o.GetNamespace(), metav1.NamespaceDefault) == parent.Namespace
		}) {
			continue
		}
		_, err := b.Client.CoreV1().Services(parent.Namespace).Get(ctx, parent.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			err = addresses.Delete(ctx, address.Name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// servicesHeadStart is the most that the other manifests wait for Services.
const servicesHeadStart = 10 * time.Second

// applyServicesFirst applies the objects that Services need, and the rest once the API's Service answers.
// A pod that calls the API before that, as CoreDNS would, backs off for many seconds.
func (b *bootstrapper) applyServicesFirst(ctx context.Context, note func(string)) error {
	address := net.JoinHostPort(b.Cluster.APIServiceAddresses()[0], "443")
	// A UDP socket sends nothing, and shows whether the host has a route to see the Service by.
	if b.Cluster.KubeProxy.Disabled || canConnect(ctx, "udp", address) != nil {
		return apply.Apply(ctx, b.Admin, b.objects, note)
	}
	first := slices.DeleteFunc(slices.Clone(b.objects), func(o apply.Object) bool { return !neededForServices(o) })
	others := slices.DeleteFunc(slices.Clone(b.objects), neededForServices)

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return apply.Apply(ctx, b.Admin, first, note) })
	headStart := wait.Options{Interval: poll / 2, Timeout: servicesHeadStart}
	_ = headStart.Until(ctx, "Services", func(ctx context.Context) error { return canConnect(ctx, "tcp", address) }) // a timeout is no error
	tasks.Go(func() error { return apply.Apply(ctx, b.Admin, others, note) })
	return tasks.Wait()
}

// neededForServices reports whether the API's Service needs the object in order to work.
func neededForServices(object apply.Object) bool {
	switch name := object.GetName(); object.GetKind() {
	case "DaemonSet":
		return object.GetNamespace() == names.Namespace && (name == "kube-proxy" || name == names.Controller)
	case "Endpoints", "EndpointSlice":
		return name == "kubernetes"
	default:
		return object.PrecedesWorkloads()
	}
}

// canConnect tries one connection. Its timeout is short, since a connection that began before kube-proxy's rules existed never uses them.
func canConnect(ctx context.Context, network, address string) error {
	conn, err := (&net.Dialer{Timeout: poll}).DialContext(ctx, network, address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// addTaints gives the Node the taints that a second run has added or changed. A kubelet sets them only when it makes the Node.
func addTaints(ctx context.Context, admin kubernetes.Interface, name string, wanted []corev1.Taint) error {
	own, err := admin.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	taints, changed := withTaints(own.Spec.Taints, wanted)
	if !changed {
		return nil
	}
	own.Spec.Taints = taints
	_, err = admin.CoreV1().Nodes().Update(ctx, own, metav1.UpdateOptions{})
	return err
}

// withTaints returns present with the wanted taints added or updated, and whether that changed anything.
func withTaints(present, wanted []corev1.Taint) (taints []corev1.Taint, changed bool) {
	taints = slices.Clone(present)
	for _, taint := range wanted {
		switch i := slices.IndexFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }); {
		case i < 0:
			taints, changed = append(taints, taint), true
		case taints[i].Value != taint.Value:
			taints[i], changed = taint, true
		}
	}
	return taints, changed
}
