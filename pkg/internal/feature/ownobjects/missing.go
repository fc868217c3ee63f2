package ownobjects

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
)

// Ref names one of bootlet's objects.
type Ref struct {
	schema.GroupVersionKind
	Namespace, Name string
	// Addon is the add-on that the object belongs to, if any.
	Addon string
}

func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// required lists the objects that a cluster of bootlet's needs, beside the control plane's DaemonSets.
func required() ([]Ref, error) {
	set, err := loadObjects(false)
	core, apps, rbac := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, rbacv1.SchemeGroupVersion
	refs := []Ref{
		{core.WithKind("ServiceAccount"), names.Namespace, names.Controller, ""},
		{apps.WithKind("DaemonSet"), names.Namespace, names.Controller, ""},
		{apps.WithKind("DaemonSet"), names.Namespace, names.Kubelet, ""},
		{core.WithKind("Secret"), names.Namespace, names.SettingsSecret, ""},
		{core.WithKind("ConfigMap"), names.Namespace, names.RoutesConfigMap, ""},
		{core.WithKind("ConfigMap"), names.Namespace, names.LeadersConfigMap, ""},
		{core.WithKind("ConfigMap"), names.Namespace, names.ServersConfigMap, ""},
		{apps.WithKind("DaemonSet"), names.Namespace, names.KubeProxy, names.KubeProxy},
		{core.WithKind("ConfigMap"), names.Namespace, names.KubeProxy, names.KubeProxy},
		{core.WithKind("ServiceAccount"), names.Namespace, names.KubeProxy, names.KubeProxy},
		{rbac.WithKind("ClusterRoleBinding"), "", "bootlet:kube-proxy", names.KubeProxy},
		{apps.WithKind("Deployment"), names.Namespace, names.CoreDNS, names.CoreDNS},
		{core.WithKind("ConfigMap"), names.Namespace, names.CoreDNS, names.CoreDNS},
		{core.WithKind("Service"), names.Namespace, names.DNSService, names.CoreDNS},
		{core.WithKind("ServiceAccount"), names.Namespace, names.CoreDNS, names.CoreDNS},
		{rbac.WithKind("ClusterRole"), "", "bootlet:coredns", names.CoreDNS},
		{rbac.WithKind("ClusterRoleBinding"), "", "bootlet:coredns", names.CoreDNS},
	}
	for _, object := range set.others {
		refs = append(refs, Ref{GroupVersionKind: object.GroupVersionKind(), Namespace: object.GetNamespace(), Name: object.GetName()})
	}
	return refs, err
}

// Missing lists those of bootlet's objects that the cluster lacks. It reads only their metadata.
//
// An add-on counts only while it is bootlet's.
// A cluster whose objects are of an earlier release is not expected to have this release's.
func Missing(ctx context.Context, admin *rest.Config) ([]Ref, error) {
	config := rest.CopyConfig(admin)
	config.QPS = -1
	client, clientErr := metadata.NewForConfig(config)
	refs, err := required()
	if err = cmp.Or(clientErr, err); err != nil {
		return nil, err
	}
	get := func(ctx context.Context, r Ref) (*metav1.PartialObjectMetadata, error) {
		resource, _ := meta.UnsafeGuessKindToResource(r.GroupVersionKind)
		return client.Resource(resource).Namespace(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
	}
	found := make([]*metav1.PartialObjectMetadata, len(refs))
	// The first read goes alone, so that the others share its connection.
	if found[0], err = get(ctx, refs[0]); kube.IgnoreNotFound(err) != nil {
		return nil, err
	}
	reads, readCtx := errgroup.WithContext(ctx)
	for i := 1; i < len(refs); i++ {
		reads.Go(func() (err error) {
			found[i], err = get(readCtx, refs[i])
			return kube.IgnoreNotFound(err)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	var missing []Ref
	for i, ref := range refs {
		isOfLaterRelease := found[0] != nil && versionOf(found[0]) < addedIn(ref)
		if found[i] == nil && !isOfLaterRelease && (ref.Addon == "" || hasAddon(ref.Addon, refs, found)) {
			missing = append(missing, ref)
		}
	}
	return missing, nil
}

// hasAddon reports whether the cluster is meant to have bootlet's add-on, given the object that was found for each of refs.
// A user who has deleted both its workload and its ConfigMap has removed it.
func hasAddon(name string, refs []Ref, found []*metav1.PartialObjectMetadata) bool {
	byKind := map[string]*metav1.PartialObjectMetadata{}
	for i, ref := range refs {
		if ref.Addon == name {
			byKind[ref.Kind] = found[i]
		}
	}
	if workload := cmp.Or(byKind["DaemonSet"], byKind["Deployment"]); workload != nil {
		return IsBootlets(workload)
	}
	// An edit can take all of a ConfigMap's fields from bootlet. The binding has bootlet's name.
	return byKind["ConfigMap"] != nil && (IsBootlets(byKind["ConfigMap"]) || byKind["ClusterRoleBinding"] != nil)
}

// IsBootlets reports whether bootlet has applied an object. With an add-on disabled, a user may install another of the same name.
func IsBootlets(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == apply.FieldManager })
}

// addedIn returns the version of the set of objects that first had this one.
func addedIn(r Ref) int {
	switch {
	case r.Name == names.AdminsGroup:
		return 4
	case r.Name == names.ProbeNamespace || r.Namespace == names.ProbeNamespace || r.Name == names.AddonsConfigMap:
		return 3
	case r.Name == opclient.ConfigNamespace || r.Namespace == opclient.ConfigNamespace:
		return 2
	}
	return 1
}

// Check returns the result of the check objects. It is Unknown if the client may not read them all.
func Check(ctx context.Context, admin *rest.Config) checks.Result {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout/2)
	defer cancel()
	missing, err := Missing(ctx, admin)
	if err != nil {
		return checks.Objects.Result(checks.Unknown, "they cannot be read")
	}
	var texts []string
	for _, ref := range missing {
		texts = append(texts, ref.String())
	}
	if len(texts) == 0 {
		return checks.Objects.From(nil)
	}
	return checks.Objects.Result(checks.Failing, "these have been deleted: %s", strings.Join(texts, ", "))
}
