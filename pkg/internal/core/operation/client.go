package operation

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const (
	group, version        = "bootlet.io", "v1alpha1"
	operations, nodeSteps = "operations", "nodesteps"
)

type list[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// DeepCopyObject makes these API objects.
func (o *Operation) DeepCopyObject() runtime.Object { return clone(o) }

// DeepCopyObject makes these API objects.
func (s *NodeStep) DeepCopyObject() runtime.Object { return clone(s) }

func (l *list[T]) DeepCopyObject() runtime.Object { return clone(l) }

func clone[T any](object *T) *T {
	copied := new(T)
	data, _ := json.Marshal(object) // it is nothing but JSON
	_ = json.Unmarshal(data, copied)
	return copied
}

// Client reads and writes Operations and NodeSteps.
type Client struct{ rest *rest.RESTClient }

// NewClient does not wait for the API.
func NewClient(config *rest.Config) (Client, error) {
	api, scheme := schema.GroupVersion{Group: group, Version: version}, runtime.NewScheme()
	scheme.AddKnownTypes(api, &Operation{}, &NodeStep{})
	scheme.AddKnownTypeWithName(api.WithKind("OperationList"), &list[Operation]{})
	scheme.AddKnownTypeWithName(api.WithKind("NodeStepList"), &list[NodeStep]{})
	metav1.AddToGroupVersion(scheme, api)
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{GroupVersion: &api, ContentType: runtime.ContentTypeJSON, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	client, err := rest.RESTClientFor(config)
	return Client{client}, err
}

// List gives the Operations, oldest first.
func (c Client) List(ctx context.Context) (all []*Operation, err error) {
	var found list[Operation]
	err = c.rest.Get().Resource(operations).Do(ctx).Into(&found)
	for i := range found.Items {
		all = append(all, &found.Items[i])
	}
	slices.SortStableFunc(all, func(a, b *Operation) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return all, err
}

// Get reads one Operation.
func (c Client) Get(ctx context.Context, name string) (*Operation, error) {
	op := new(Operation)
	return op, c.rest.Get().Resource(operations).Name(name).Do(ctx).Into(op)
}

// Create names the Operation after prefix, and keeps an upgrade's Config in a Secret.
func (c Client) Create(ctx context.Context, prefix string, spec Spec) (*Operation, error) {
	op := &Operation{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix + "-"}, Spec: spec}
	if spec.Upgrade != nil && len(spec.Upgrade.Config) > 0 {
		return op, c.createWithConfig(ctx, op)
	}
	return op, c.create(ctx, op)
}

// create fails where an older definition of the resource would drop a field.
func (c Client) create(ctx context.Context, op *Operation) error {
	err := c.rest.Post().Resource(operations).Param("fieldValidation", metav1.FieldValidationStrict).Body(op).Do(ctx).Into(op)
	if apierrors.IsBadRequest(err) {
		return fmt.Errorf("%w\n%w", err, ErrOldController)
	}
	return err
}

// Delete ends an Operation where it stands.
func (c Client) Delete(ctx context.Context, name string) error {
	return c.rest.Delete().Resource(operations).Name(name).Do(ctx).Error()
}

// Steer sets the controls that are given, and returns the Operation as it is then.
func (c Client) Steer(ctx context.Context, name string, controls Controls) (*Operation, error) {
	op := new(Operation)
	patch, err := json.Marshal(map[string]Controls{"spec": controls})
	if err != nil {
		return op, err
	}
	return op, c.rest.Patch(types.MergePatchType).Resource(operations).Name(name).Body(patch).Do(ctx).Into(op)
}

// UpdateStatus fails if the Operation has changed since it was read.
func (c Client) UpdateStatus(ctx context.Context, op *Operation) error {
	return c.rest.Put().Resource(operations).Name(op.Name).SubResource("status").Body(op).Do(ctx).Error()
}

// Give makes order the node's NodeStep.
func (c Client) Give(ctx context.Context, node string, order Order) error {
	step, err := json.Marshal(NodeStep{TypeMeta: metav1.TypeMeta{APIVersion: group + "/" + version, Kind: "NodeStep"}, ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: order})
	if err != nil {
		return err
	}
	return c.rest.Patch(types.ApplyPatchType).Resource(nodeSteps).Name(node).Param("fieldManager", names.Controller).Param("force", "true").Body(step).Do(ctx).Error()
}

// Given is empty for a node that has no NodeStep.
func (c Client) Given(ctx context.Context, node string) (Order, error) {
	var step NodeStep
	if err := c.rest.Get().Resource(nodeSteps).Name(node).Do(ctx).Into(&step); !apierrors.IsNotFound(err) {
		return step.Spec, err
	}
	return Order{}, nil
}

// WithdrawAll keeps a node that returns from doing what is no longer wanted.
func (c Client) WithdrawAll(ctx context.Context) error {
	return c.rest.Delete().Resource(nodeSteps).Do(ctx).Error()
}

// Watch calls changed whenever an Operation does, until ctx ends.
func (c Client) Watch(ctx context.Context, changed func()) {
	kube.Watch(ctx, kube.Query{Client: c.rest, Resource: operations, Fields: fields.Everything()}, &Operation{}, changed)
}

// WatchNode mirrors one node's NodeStep.
func (c Client) WatchNode(ctx context.Context, node string, changed func()) kube.Mirror[*NodeStep] {
	return kube.Watch(ctx, kube.Query{Client: c.rest, Resource: nodeSteps, Fields: kube.Named(node)}, &NodeStep{}, changed)
}

// Read gets an object as JSON, so that no field which this release does not know is lost.
func (c Client) Read(ctx context.Context, object Object) ([]byte, error) {
	result := c.rest.Get().AbsPath(object.path()).Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}

// Write replaces an object with what Read gave, edited.
func (c Client) Write(ctx context.Context, object Object, data []byte) error {
	return c.rest.Put().AbsPath(object.path()).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(data).Do(ctx).Error()
}

func (o Object) path() string {
	api := "/apis/apps/v1"
	if o.Kind == "ConfigMap" {
		api = "/api/v1"
	}
	return path.Join(api, "namespaces", o.Namespace, strings.ToLower(o.Kind)+"s", o.Name)
}
