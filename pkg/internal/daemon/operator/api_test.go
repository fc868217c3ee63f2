package operator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

type object = map[string]any

const (
	operationsPath = "/apis/bootlet.io/v1alpha1/operations"
	nodeStepsPath  = "/apis/bootlet.io/v1alpha1/nodesteps"
	nodesPath      = "/api/v1/nodes"
	// podsPath holds the workloads' pods, whatever their namespace.
	podsPath = "/api/v1/pods"
	// adminAgent is the user agent of a client that may do anything.
	adminAgent = "admin"
)

func convert[T any](value any) (converted T) {
	return *testutil.Must(&converted, json.Unmarshal(testutil.Must(json.Marshal(value)), &converted))
}

// api keeps objects by path, and lets the controller do only what the manifests' roles allow.
type api struct {
	t *testing.T
	// rules are by namespace, and the cluster's under "".
	rules map[string][]rbacv1.PolicyRule

	mu      sync.Mutex
	objects map[string]json.RawMessage
	watches []chan []byte
	// down fails the next request of that method and path.
	down string
}

func (a *api) grant(objects []*unstructured.Unstructured) {
	for _, o := range objects {
		binding := convert[rbacv1.RoleBinding](o)
		if slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == names.Controller }) {
			role := objects[slices.IndexFunc(objects, func(r *unstructured.Unstructured) bool {
				return r.GetKind() == binding.RoleRef.Kind && r.GetName() == binding.RoleRef.Name && r.GetNamespace() == binding.Namespace
			})]
			a.rules[binding.Namespace] = append(a.rules[binding.Namespace], convert[rbacv1.Role](role).Rules...)
		}
	}
}

// authorize returns the request's verb, and the path of its object or collection.
func (a *api) authorize(r *http.Request) (verb, key string) {
	parts := regexp.MustCompile(`^(/api(?:s/([^/]+))?/[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?)(/.+)?$`).
		FindStringSubmatch(r.URL.Path)
	key, group, namespace, resource, name := parts[1], parts[2], parts[3], parts[4]+parts[6], parts[5]
	verb = map[string]string{"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[r.Method]
	if r.URL.Query().Has("watch") {
		verb = "watch"
	} else if name == "" {
		verb = cmp.Or(map[string]string{"get": "list", "delete": "deletecollection"}[verb], verb)
	}
	needed := []string{verb}
	if verb == "patch" && a.objects[key] == nil {
		needed = append(needed, "create")
	}
	for _, verb := range needed {
		if r.UserAgent() != adminAgent && !slices.ContainsFunc(slices.Concat(a.rules[""], a.rules[namespace]), func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Verbs, verb) && slices.Contains(rule.APIGroups, group) && slices.Contains(rule.Resources, resource) &&
				(rule.ResourceNames == nil || slices.Contains(rule.ResourceNames, name))
		}) {
			a.t.Errorf("the controller may not %s %s", verb, r.URL.Path)
		}
	}
	return verb, key
}

func (a *api) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	status, body := a.serve(r)
	stream, streams := body.(io.Reader)
	if !streams {
		stream = bytes.NewReader(testutil.Must(json.Marshal(body)))
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(stream)}, nil
}

func (a *api) serve(r *http.Request) (status int, body any) {
	if r.URL.Path == "/version" {
		return http.StatusOK, object{"gitVersion": "v" + version}
	}
	if a.down == r.Method+" "+r.URL.Path {
		a.down = ""
		return http.StatusServiceUnavailable, nil
	}
	verb, key := a.authorize(r)
	switch verb {
	case "watch":
		if r.URL.Query().Has("sendInitialEvents") {
			return http.StatusBadRequest, nil
		}
		return http.StatusOK, a.watch(r.Context())
	case "list":
		items := []json.RawMessage{}
		for _, name := range slices.Sorted(maps.Keys(a.objects)) {
			if path.Dir(name) == key && onSelectedNode(r, a.objects[name]) {
				items = append(items, a.objects[name])
			}
		}
		if key == operationsPath {
			return http.StatusOK, object{"apiVersion": "bootlet.io/v1alpha1", "kind": "OperationList", "items": items}
		}
		return http.StatusOK, object{"items": items}
	case "deletecollection":
		maps.DeleteFunc(a.objects, func(name string, _ json.RawMessage) bool { return path.Dir(name) == key })
		return http.StatusOK, object{}
	case "delete":
		delete(a.objects, key)
		return http.StatusOK, object{}
	case "create":
		return a.create(r, key)
	case "update", "patch":
		written := testutil.Must(io.ReadAll(r.Body))
		if strings.HasSuffix(r.URL.Path, "/status") {
			o := convert[v1alpha1.Operation](a.objects[key])
			o.Status = convert[v1alpha1.Operation](json.RawMessage(written)).Status
			written = testutil.Must(json.Marshal(o))
		} else if r.Header.Get("Content-Type") == string(types.MergePatchType) {
			written = testutil.Must(jsonpatch.MergePatch(a.objects[key], written))
		}
		a.store(key, written)
	}
	if a.objects[key] == nil {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, a.objects[key]
}

func onSelectedNode(r *http.Request, pod json.RawMessage) bool {
	node, selects := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "spec.nodeName=")
	return !selects || convert[corev1.Pod](pod).Spec.NodeName == node
}

func (a *api) create(r *http.Request, key string) (status int, body any) {
	if path.Base(r.URL.Path) == "eviction" {
		delete(a.objects, path.Join(podsPath, path.Base(key)))
		return http.StatusCreated, object{}
	}
	created := unstructured.Unstructured{Object: convert[object](json.RawMessage(testutil.Must(io.ReadAll(r.Body))))}
	name := cmp.Or(created.GetName(), fmt.Sprint(created.GetGenerateName(), len(a.objects)))
	if a.objects[key+"/"+name] != nil {
		return http.StatusConflict, nil
	}
	created.SetName(name)
	created.SetUID(types.UID(name))
	a.store(key+"/"+name, testutil.Must(json.Marshal(created.Object)))
	return http.StatusCreated, created.Object
}

func (a *api) watch(ctx context.Context) io.Reader {
	reader, writer := io.Pipe()
	events := make(chan []byte, 10000)
	a.watches = append(a.watches, events)
	context.AfterFunc(ctx, func() { _ = writer.Close() })
	go func() {
		for ctx.Err() == nil {
			select {
			case event := <-events:
				_, _ = writer.Write(event)
			case <-ctx.Done():
			}
		}
	}()
	return reader
}

func (a *api) store(key string, data []byte) {
	if path.Dir(key) == operationsPath && !bytes.Equal(a.objects[key], data) {
		for _, events := range a.watches {
			events <- testutil.Must(json.Marshal(object{"type": "MODIFIED", "object": json.RawMessage(data)}))
		}
	}
	a.objects[key] = data
}

// patch makes or changes an object, as someone other than the controller.
func (a *api) patch(key string, change any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.objects[key]
	if before == nil {
		before = []byte("{}")
	}
	a.store(key, testutil.Must(jsonpatch.MergePatch(before, testutil.Must(json.Marshal(change)))))
}

// read is the zero T for an object that is not there.
func read[T any](a *api, key string) T {
	a.mu.Lock()
	defer a.mu.Unlock()
	return convert[T](a.objects[key])
}
