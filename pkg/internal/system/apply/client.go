package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const fieldManager = "bootlet"

// client applies objects of any kind. It discovers only the API versions that
// they use, so a broken aggregated API affects only its own objects.
type client struct {
	rest        *rest.RESTClient
	discoveries singleflight.Group

	mu        sync.Mutex
	resources map[schema.GroupVersionKind]metav1.APIResource
}

func newClient(config *rest.Config) (*client, error) {
	config = rest.CopyConfig(config)
	config.ContentConfig = rest.ContentConfig{ContentType: runtime.ContentTypeJSON, NegotiatedSerializer: scheme.Codecs.WithoutConversion()}
	// Requests are limited by how many run at once, not by rate.
	config.QPS, config.RateLimiter = -1, nil
	restClient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &client{rest: restClient, resources: map[schema.GroupVersionKind]metav1.APIResource{}}, nil
}

func (c *client) apply(ctx context.Context, object Object) error {
	kind := object.GroupVersionKind()
	resource, err := c.resource(ctx, kind)
	if err != nil {
		return err
	}
	body := object.DeepCopy()
	body.SetNamespace("")
	if resource.Namespaced {
		body.SetNamespace(namespaceOf(object))
	}
	data, err := body.MarshalJSON()
	if err != nil {
		return err
	}
	return c.rest.Patch(types.ApplyPatchType).AbsPath(apiPath(kind.GroupVersion())).
		NamespaceIfScoped(body.GetNamespace(), resource.Namespaced).Resource(resource.Name).Name(object.GetName()).
		Param("fieldManager", fieldManager).Param("force", "true").Param("fieldValidation", metav1.FieldValidationStrict).
		MaxRetries(0).Body(data).Do(ctx).Error()
}

// Missing leaves out the objects that the cluster has.
func Missing(ctx context.Context, config *rest.Config, objects []Object) (missing []Object, err error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		resource, err := c.resource(ctx, kind)
		if err == nil {
			err = c.rest.Get().AbsPath(apiPath(kind.GroupVersion())).
				NamespaceIfScoped(namespaceOf(object), resource.Namespaced).Resource(resource.Name).Name(object.GetName()).Do(ctx).Error()
		}
		if apierrors.IsNotFound(err) {
			missing = append(missing, object)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func (c *client) resource(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if resource, ok := c.known(kind); ok {
		return resource, nil
	}
	version := kind.GroupVersion()
	_, err, _ := c.discoveries.Do(version.String(), func() (any, error) { return nil, c.discover(ctx, version) })
	if resource, ok := c.known(kind); ok {
		return resource, nil
	}
	if err == nil || apierrors.IsNotFound(err) {
		err = fmt.Errorf("the cluster has no kind %s in %s: check both names, or add its CustomResourceDefinition", kind.Kind, version)
	}
	return metav1.APIResource{}, err
}

func (c *client) known(kind schema.GroupVersionKind) (metav1.APIResource, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	resource, ok := c.resources[kind]
	return resource, ok
}

func (c *client) discover(ctx context.Context, version schema.GroupVersion) error {
	result := c.rest.Get().AbsPath(apiPath(version)).MaxRetries(0).Do(ctx)
	data, err := result.Raw()
	if err != nil {
		// Unlike Raw's error, this one holds the server's own message.
		return result.Error()
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(data, &list); err != nil {
		return fmt.Errorf("read the kinds of %s: %w", version, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range list.APIResources {
		if subresource := strings.Contains(resource.Name, "/"); !subresource {
			c.resources[version.WithKind(resource.Kind)] = resource
		}
	}
	return nil
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}
