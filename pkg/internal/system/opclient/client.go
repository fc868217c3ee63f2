// Package opclient is the API client for Operations and NodeSteps, and for the Secrets that hold an upgrade's Cluster file.
package opclient

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const apiVersion = v1alpha1.Group + "/" + v1alpha1.Version

// Client reads and writes Operations and NodeSteps.
type Client struct {
	rest *rest.RESTClient
	core corev1client.CoreV1Interface
}

// New returns a Client. It does not contact the API server.
func New(config *rest.Config) (Client, error) {
	api := schema.GroupVersion{Group: v1alpha1.Group, Version: v1alpha1.Version}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(api, &v1alpha1.Operation{}, &v1alpha1.NodeStep{})
	scheme.AddKnownTypeWithName(api.WithKind("OperationList"), &v1alpha1.List[v1alpha1.Operation]{})
	scheme.AddKnownTypeWithName(api.WithKind("NodeStepList"), &v1alpha1.List[v1alpha1.NodeStep]{})
	metav1.AddToGroupVersion(scheme, api)
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &api,
		ContentType:          runtime.ContentTypeJSON,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return Client{}, err
	}
	core, err := corev1client.NewForConfig(config)
	return Client{rest: client, core: core}, err
}

// List returns the Operations, oldest first.
func (c Client) List(ctx context.Context) (all []*v1alpha1.Operation, err error) {
	var found v1alpha1.List[v1alpha1.Operation]
	err = c.rest.Get().Resource(v1alpha1.OperationsResource).Do(ctx).Into(&found)
	all = kubeobject.Pointers(found.Items)
	slices.SortStableFunc(all, func(a, b *v1alpha1.Operation) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return all, err
}

// Get reads one Operation.
func (c Client) Get(ctx context.Context, name string) (*v1alpha1.Operation, error) {
	op := new(v1alpha1.Operation)
	return op, c.rest.Get().Resource(v1alpha1.OperationsResource).Name(name).Do(ctx).Into(op)
}

// Create creates an Operation whose name begins with prefix. An upgrade's Config is stored in a Secret.
func (c Client) Create(ctx context.Context, prefix string, spec v1alpha1.Spec) (*v1alpha1.Operation, error) {
	op := &v1alpha1.Operation{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix + "-"}, Spec: spec}
	if spec.Upgrade != nil && len(spec.Upgrade.Config) > 0 {
		return op, c.createWithConfig(ctx, op)
	}
	return op, c.create(ctx, op)
}

// create posts an Operation. It validates strictly, so that an older CRD refuses a new field and does not drop it.
func (c Client) create(ctx context.Context, op *v1alpha1.Operation) error {
	err := c.rest.Post().Resource(v1alpha1.OperationsResource).
		Param("fieldValidation", metav1.FieldValidationStrict).Body(op).Do(ctx).Into(op)
	if apierrors.IsBadRequest(err) {
		return fmt.Errorf("%w\n%w", err, operation.ErrOldController)
	}
	return err
}

// Delete deletes an Operation, which stops it without undoing anything.
func (c Client) Delete(ctx context.Context, name string) error {
	return c.rest.Delete().Resource(v1alpha1.OperationsResource).Name(name).Do(ctx).Error()
}

// SetControls patches the given controls into an Operation's spec, and returns the result.
func (c Client) SetControls(ctx context.Context, name string, controls v1alpha1.Controls) (*v1alpha1.Operation, error) {
	op := new(v1alpha1.Operation)
	patch, err := json.Marshal(map[string]v1alpha1.Controls{"spec": controls})
	if err != nil {
		return op, err
	}
	return op, c.rest.Patch(types.MergePatchType).Resource(v1alpha1.OperationsResource).Name(name).Body(patch).Do(ctx).Into(op)
}

// UpdateStatus writes an Operation's status, and updates its resource version. It fails if the Operation has changed since it was read.
func (c Client) UpdateStatus(ctx context.Context, op *v1alpha1.Operation) error {
	var stored v1alpha1.Operation
	err := c.rest.Put().Resource(v1alpha1.OperationsResource).Name(op.Name).SubResource("status").Body(op).Do(ctx).Into(&stored)
	if err == nil {
		op.ResourceVersion = stored.ResourceVersion
	}
	return err
}

// CreateRollback creates the Operation that takes op back, unless that exists, and returns its name.
func (c Client) CreateRollback(ctx context.Context, op *v1alpha1.Operation) (name string, err error) {
	const prefix = "rollback-"
	// With a prefix for generated names, it expires as the Operations of commands do.
	meta := metav1.ObjectMeta{Name: fmt.Sprintf("%s%.8s", prefix, op.UID), GenerateName: prefix}
	job := v1alpha1.Job{Rollback: &v1alpha1.Rollback{Operation: op.Name}}
	if err := c.create(ctx, &v1alpha1.Operation{ObjectMeta: meta, Spec: v1alpha1.Spec{Job: job}}); !apierrors.IsAlreadyExists(err) {
		return meta.Name, err
	}
	return meta.Name, nil
}

// SetNodeStep creates or replaces a node's NodeStep.
func (c Client) SetNodeStep(ctx context.Context, node string, spec v1alpha1.NodeStepSpec) error {
	step, err := json.Marshal(v1alpha1.NodeStep{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "NodeStep"},
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec:       spec,
	})
	if err != nil {
		return err
	}
	return c.rest.Patch(types.ApplyPatchType).Resource(v1alpha1.NodeStepsResource).Name(node).
		Param("fieldManager", names.Controller).Param("force", "true").Body(step).Do(ctx).Error()
}

// GetNodeStep returns the spec of a node's NodeStep, which is empty if it has none.
func (c Client) GetNodeStep(ctx context.Context, node string) (v1alpha1.NodeStepSpec, error) {
	var step v1alpha1.NodeStep
	if err := c.rest.Get().Resource(v1alpha1.NodeStepsResource).Name(node).Do(ctx).Into(&step); !apierrors.IsNotFound(err) {
		return step.Spec, err
	}
	return v1alpha1.NodeStepSpec{}, nil
}

// DeleteNodeSteps deletes all NodeSteps, so that a node that comes back does not run an outdated step.
func (c Client) DeleteNodeSteps(ctx context.Context) error {
	return c.rest.Delete().Resource(v1alpha1.NodeStepsResource).Do(ctx).Error()
}

// Watch calls changed after each change of an Operation, until ctx ends.
func (c Client) Watch(ctx context.Context, changed func()) {
	query := kube.Query{Client: c.rest, Resource: v1alpha1.OperationsResource}
	kube.Watch(ctx, query, &v1alpha1.Operation{}, changed)
}

// WatchNodeStep returns a cache of one node's NodeStep, and calls changed after each change.
func (c Client) WatchNodeStep(ctx context.Context, node string, changed func()) kube.Cache[*v1alpha1.NodeStep] {
	query := kube.Query{Client: c.rest, Resource: v1alpha1.NodeStepsResource, Fields: kube.ByName(node)}
	return kube.Watch(ctx, query, &v1alpha1.NodeStep{}, changed)
}

// ReadObject returns a ConfigMap or a workload as JSON, so that fields which this release does not know are kept.
func (c Client) ReadObject(ctx context.Context, object v1alpha1.Object) ([]byte, error) {
	result := c.rest.Get().AbsPath(pathOf(object)).Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}

// WriteObject replaces an object with an edited result of ReadObject.
func (c Client) WriteObject(ctx context.Context, object v1alpha1.Object, data []byte) error {
	return c.rest.Put().AbsPath(pathOf(object)).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(data).Do(ctx).Error()
}

// pathOf returns the API path of a ConfigMap, or of an object of apps/v1.
func pathOf(o v1alpha1.Object) string {
	api := "/apis/apps/v1"
	if o.Kind == "ConfigMap" {
		api = "/api/v1"
	}
	return path.Join(api, "namespaces", o.Namespace, strings.ToLower(o.Kind)+"s", o.Name)
}
