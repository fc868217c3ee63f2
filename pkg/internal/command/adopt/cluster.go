package adopt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// clusterState is what the cluster already has of this node's adoption.
type clusterState struct {
	labelled bool
	// daemonSet is nil where there is none yet.
	daemonSet *appsv1.DaemonSet
	// admin is an administrator's client. It is set only if objects may have to be installed.
	admin kubernetes.Interface
}

// inspectCluster reads the Node and the kubelet DaemonSet with the node's own credential.
// It calls connectAdmin only if the node cannot see that DaemonSet.
func inspectCluster(ctx context.Context, own nodeClient, connectAdmin func() (kubernetes.Interface, error)) (c clusterState, err error) {
	object, err := own.client.CoreV1().Nodes().Get(ctx, own.name, metav1.GetOptions{})
	if err != nil {
		return c, hint.Errorf("cannot read Node %s with its own credential: %w", own.name, err).
			Fix("adopt needs the API, and a node that has registered")
	}
	c.labelled = object.Labels[names.AdoptedLabel] == "true"
	set, err := own.client.AppsV1().DaemonSets(names.Namespace).Get(ctx, names.Kubelet, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		if c.admin, err = connectAdmin(); err == nil {
			err = checkSameCluster(ctx, c.admin, object)
		}
		if err != nil {
			return c, fmt.Errorf("this cluster has no kubelet DaemonSet that its nodes can see, and installing one needs an administrator\n"+
				"adopt a control-plane node first, or pass --kubeconfig. The attempt ended with: %w", err)
		}
		if set, err = c.admin.AppsV1().DaemonSets(names.Namespace).Get(ctx, names.Kubelet, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return c, nil
		}
	}
	if err != nil {
		return c, fmt.Errorf("cannot read the kubelet DaemonSet: %w", err)
	}
	if set.Labels[names.AdoptedLabel] != "true" {
		return c, hint.Errorf("%s already has a DaemonSet named kubelet, without the label %s=true, and bootlet overwrites none",
			names.Namespace, names.AdoptedLabel).
			Fix("if bootlet made this cluster, add nodes with 'bootlet join'; otherwise rename that DaemonSet")
	}
	c.daemonSet = set
	return c, nil
}

// checkSameCluster fails unless admin sees this very Node, so that an unrelated ~/.kube/config does not get the DaemonSet.
func checkSameCluster(ctx context.Context, admin kubernetes.Interface, own *corev1.Node) error {
	seen, err := admin.CoreV1().Nodes().Get(ctx, own.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && seen.UID != own.UID {
		return errors.New("the kubeconfig is that of another cluster than this node's")
	}
	return err
}

// requestedKubelet returns the kubelet image or version that the DaemonSet asks for, or "" if it lets each node keep its own.
func (c clusterState) requestedKubelet() string {
	if c.daemonSet == nil {
		return ""
	}
	container := c.daemonSet.Spec.Template.Spec.Containers[0]
	if !isPause(container.Image) {
		return container.Image
	}
	for _, variable := range container.Env {
		if variable.Name == nodestate.VersionEnv {
			return variable.Value
		}
	}
	return ""
}

// install creates bootlet's DaemonSets and their RBAC objects where they are missing. It changes no object that exists.
func (c clusterState) install(ctx context.Context, pause string, dryRun bool) error {
	var options metav1.CreateOptions
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	// With no version and no flags, each pod runs just what its node already has.
	values := map[string]any{"Images": map[string]string{"Pause": pause}, "KubernetesVersion": "", "Adopted": true}
	files := []string{"bootlet-controller.yaml", "adopted-access.yaml"}
	// A dry run makes no namespace, and so cannot try the objects in it.
	if !dryRun {
		files = append(files, "probe-access.yaml")
	}
	objects, listErr := renderObjects(values, files...)
	set, setErr := renderDaemonSet(values)
	if err := errors.Join(listErr, setErr); err != nil {
		return err
	}
	// The kubelet DaemonSet is last, since a later run that finds it assumes that the other objects exist.
	for _, object := range append(objects, set) {
		if err := createObject(ctx, c.admin, object, options); err != nil && !apierrors.IsAlreadyExists(err) {
			return hint.Errorf("the cluster does not take bootlet's DaemonSets and their rights: %w", err).
				Fix("use an administrator's kubeconfig, and see that no admission policy forbids them")
		}
	}
	return nil
}

func createObject(ctx context.Context, admin kubernetes.Interface, object runtime.Object, options metav1.CreateOptions) (err error) {
	// A binding to a role that a dry run has not made may be refused for that alone.
	binds := len(options.DryRun) == 0
	switch o := object.(type) {
	case *corev1.Namespace:
		_, err = admin.CoreV1().Namespaces().Create(ctx, o, options)
	case *corev1.ServiceAccount:
		_, err = admin.CoreV1().ServiceAccounts(o.Namespace).Create(ctx, o, options)
	case *appsv1.DaemonSet:
		_, err = admin.AppsV1().DaemonSets(o.Namespace).Create(ctx, o, options)
	case *rbacv1.Role:
		_, err = admin.RbacV1().Roles(o.Namespace).Create(ctx, o, options)
	case *rbacv1.ClusterRole:
		_, err = admin.RbacV1().ClusterRoles().Create(ctx, o, options)
	case *rbacv1.RoleBinding:
		if binds {
			_, err = admin.RbacV1().RoleBindings(o.Namespace).Create(ctx, o, options)
		}
	case *rbacv1.ClusterRoleBinding:
		if binds {
			_, err = admin.RbacV1().ClusterRoleBindings().Create(ctx, o, options)
		}
	default:
		err = fmt.Errorf("a template holds a %T", object)
	}
	return err
}

// renderObjects fills in the templates, and decodes every object in them.
func renderObjects(values any, templates ...string) (objects []runtime.Object, err error) {
	for _, name := range templates {
		data, err := manifest.Fill(name, values)
		if err != nil {
			return nil, err
		}
		for document := range bytes.SplitSeq(data, []byte("\n---\n")) {
			object, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
			if err != nil {
				return nil, fmt.Errorf("template %s: %w", name, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// installInCluster creates bootlet's missing objects. The Operation CRD is first, since the controller and the agents watch it.
func (a *adoption) installInCluster(ctx context.Context) error {
	config, configErr := a.Admin()
	text, textErr := manifest.Fill("operations.yaml", nil)
	objects, parseErr := apply.Parse("operations.yaml", text)
	if err := errors.Join(configErr, textErr, parseErr); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	objects, err := apply.Missing(ctx, config, objects)
	if err == nil {
		err = apply.Apply(ctx, config, objects, nil)
	}
	if err != nil {
		return err
	}
	return a.cluster.install(ctx, a.settings.PauseImage, false)
}

// renderDaemonSet renders the kubelet DaemonSet, with the changes for adopted nodes merged over it.
func renderDaemonSet(values any) (*appsv1.DaemonSet, error) {
	merged := []byte("{}")
	for _, name := range []string{"kubelet.yaml", "adopted-kubelet.yaml"} {
		data, err := manifest.Fill(name, values)
		if err == nil {
			data, err = yaml.YAMLToJSON(data)
		}
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, data)
		}
		if err != nil {
			return nil, fmt.Errorf("template %s: %w", name, err)
		}
	}
	set := &appsv1.DaemonSet{}
	return set, json.Unmarshal(merged, set)
}
