package apply

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// FieldManager owns the fields that bootlet applies.
const FieldManager = "bootlet"

// client applies objects of any kind. It discovers only the API versions that
// they use, so a broken aggregated API affects only its own objects.
type client struct {
	dynamic     dynamic.Interface
	discovery   *discovery.DiscoveryClient
	discoveries singleflight.Group
	// resources maps each schema.GroupVersionKind that was discovered to its metav1.APIResource.
	resources sync.Map
}

// getOnce and patchOnce ignore a server's Retry-After, because Apply retries sooner and reports what it waits for.
type (
	getOnce   struct{ rest.Interface }
	patchOnce struct{ rest.Interface }
)

func (c getOnce) Get() *rest.Request { return c.Interface.Get().MaxRetries(0) }

func (c patchOnce) Patch(t types.PatchType) *rest.Request { return c.Interface.Patch(t).MaxRetries(0) }

func newClient(config *rest.Config) (*client, error) {
	config = dynamic.ConfigFor(config)
	// Requests are limited by how many run at once, not by rate.
	config.QPS, config.RateLimiter = -1, nil
	api, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &client{dynamic: dynamic.New(patchOnce{api}), discovery: discovery.NewDiscoveryClient(getOnce{api})}, nil
}

// apply sends one forced server-side apply. It calls Patch, because the options of Apply lack field validation.
func (c *client) apply(ctx context.Context, object Object) error {
	resource, namespace, err := c.resourceOf(ctx, object)
	if err != nil {
		return err
	}
	body := object.DeepCopy()
	body.SetNamespace(namespace)
	data, err := body.MarshalJSON()
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	_, err = c.dynamic.Resource(resource).Namespace(namespace).Patch(ctx, object.GetName(), types.ApplyPatchType, data, options)
	return err
}

// Missing returns those of objects that do not exist in the cluster.
func Missing(ctx context.Context, config *rest.Config, objects []Object) (missing []Object, err error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		resource, namespace, err := c.resourceOf(ctx, object)
		if err == nil {
			_, err = c.dynamic.Resource(resource).Namespace(namespace).Get(ctx, object.GetName(), metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) {
			missing = append(missing, object)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// resourceOf returns the resource that serves an object's kind, and its namespace, which is empty for a cluster-scoped kind.
func (c *client) resourceOf(ctx context.Context, object Object) (_ schema.GroupVersionResource, namespace string, err error) {
	kind := object.GroupVersionKind()
	version := kind.GroupVersion()
	if _, known := c.resources.Load(kind); !known {
		_, err, _ = c.discoveries.Do(version.String(), func() (any, error) { return nil, c.discover(ctx, version) })
	}
	cached, _ := c.resources.Load(kind)
	if resource, known := cached.(metav1.APIResource); known {
		if resource.Namespaced {
			namespace = namespaceOf(object)
		}
		return version.WithResource(resource.Name), namespace, nil
	}
	if err == nil || apierrors.IsNotFound(err) {
		err = fmt.Errorf("the cluster has no kind %s in %s: check both names, or add its CustomResourceDefinition", kind.Kind, version)
	}
	return schema.GroupVersionResource{}, "", err
}

// discover caches the resources of one API version.
func (c *client) discover(ctx context.Context, version schema.GroupVersion) error {
	list, err := c.discovery.ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if err != nil {
		return err
	}
	for _, resource := range list.APIResources {
		if subresource := strings.Contains(resource.Name, "/"); !subresource {
			c.resources.Store(version.WithKind(resource.Kind), resource)
		}
	}
	return nil
}
