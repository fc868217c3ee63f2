// Package apply reads a directory of manifests and applies it to a cluster.
package apply

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// Limits on what Load reads.
const (
	maxFileBytes  = 16 << 20
	maxTotalBytes = 64 << 20
	// maxObjectBytes is the largest request that an API server takes.
	maxObjectBytes = 3 << 20
)

// Object is one object of a manifest.
type Object struct {
	*unstructured.Unstructured
	// Source is the file and line at which the object's document begins.
	Source string
}

// String returns the object's file and line, kind and name.
func (o Object) String() string {
	name := o.GetName()
	if namespace := o.GetNamespace(); namespace != "" {
		name = namespace + "/" + name
	}
	return strings.TrimSpace(fmt.Sprintf("%s: %s %s", o.Source, cmp.Or(o.GetKind(), "object"), name))
}

// objectKey is what two objects must not have in common.
type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

// loader collects the objects and the mistakes of several files.
type loader struct {
	objects  []Object
	sources  map[objectKey]string
	problems []error
	bytes    int
}

// Load reads the .yaml, .yml and .json files under dir, in order of name, and
// reports all their mistakes at once. A file may hold 16 MiB, all files
// together 64 MiB, and one object 3 MiB.
func Load(dir string) ([]Object, error) {
	l := loader{sources: map[objectKey]string{}}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	l.loadDir(dir, []fs.FileInfo{info})
	if l.bytes > maxTotalBytes {
		l.addProblem("%s: the manifests are larger than the limit of %d MiB: apply some of them later, with kubectl", dir, maxTotalBytes>>20)
	}
	if len(l.problems) > 0 {
		return nil, errors.Join(l.problems...)
	}
	return l.objects, nil
}

// Parse is Load for one YAML manifest that is in memory. Errors begin with name.
func Parse(name string, text []byte) ([]Object, error) {
	l := loader{sources: map[objectKey]string{}}
	l.loadText(name, text, parseYAML)
	return l.objects, errors.Join(l.problems...)
}

func (l *loader) addProblem(format string, args ...any) {
	l.problems = append(l.problems, fmt.Errorf(format, args...))
}

// loadDir loads the files below dir, following symlinks. trail holds dir and its ancestors, to detect a loop.
func (l *loader) loadDir(dir string, trail []fs.FileInfo) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.problems = append(l.problems, err)
	}
	for _, entry := range entries {
		// Editors begin the names of their lock and backup files with these.
		if strings.ContainsAny(entry.Name()[:1], ".#~") || l.bytes > maxTotalBytes {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			l.loadFile(path)
		} else if slices.ContainsFunc(trail, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
			l.addProblem("%s links to a directory that holds it: remove the link", path)
		} else {
			l.loadDir(path, append(trail, info))
		}
	}
}

// loadFile loads one file, unless its extension is not that of a manifest.
func (l *loader) loadFile(path string) {
	var parse func(string, []byte) ([]document, []error)
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml":
		parse = parseYAML
	case ".json":
		parse = parseJSON
	default:
		return
	}
	text, err := fsutil.ReadText(path, maxFileBytes)
	if err != nil {
		l.problems = append(l.problems, err)
		return
	}
	l.loadText(path, text, parse)
}

// loadText loads the documents that parse finds in a file's content.
func (l *loader) loadText(path string, text []byte, parse func(string, []byte) ([]document, []error)) {
	l.bytes += len(text)
	documents, problems := parse(path, text)
	l.problems = append(l.problems, problems...)
	for _, d := range documents {
		if d.value != nil {
			l.addDocument(fmt.Sprintf("%s:%d", path, d.line), d.value)
		}
	}
}

// addDocument checks one document and adds its object, or the items of its List, without the fields that a server sets.
// It records mistakes and duplicates as problems of the loader.
func (l *loader) addDocument(source string, value any) {
	fields, ok := value.(map[string]any)
	if !ok {
		l.addProblem("%s: this is not a Kubernetes object: each needs apiVersion, kind and metadata, with a line of --- between objects", source)
		return
	}
	object := Object{&unstructured.Unstructured{Object: fields}, source}
	// A custom kind may end in List too, but its objects have names.
	if kind := object.GetKind(); kind == "List" || strings.HasSuffix(kind, "List") && object.GetName() == "" {
		l.addItems(object)
		return
	}
	dropServerFields(object)
	for _, mistake := range checkObject(object) {
		l.addProblem("%s: %s", object, mistake)
	}
	id := objectKey{object.GroupVersionKind().GroupKind(), namespaceOf(object), object.GetName()}
	if first, seen := l.sources[id]; seen && id.name != "" {
		l.addProblem("%s: it is also defined at %s: remove or rename one", object, first)
		return
	}
	l.sources[id] = source
	l.objects = append(l.objects, object)
}

func (l *loader) addItems(list Object) {
	value, present := list.Object["items"]
	items, ok := value.([]any)
	if !present || !ok && value != nil {
		l.addProblem("%s: put its objects in a list named items", list)
	}
	for i, item := range items {
		// The API leaves the kind out of a typed list's items.
		if fields, ok := item.(map[string]any); ok && list.GetKind() != "List" && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		l.addDocument(fmt.Sprintf("%s (item %d)", list.Source, i+1), item)
	}
}

// dropServerFields removes what an export carries from the cluster that it came from.
func dropServerFields(object Object) {
	delete(object.Object, "status")
	for _, field := range []string{
		"resourceVersion", "uid", "managedFields", "creationTimestamp", "generation",
		"selfLink", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
}

func namespaceOf(object Object) string { return cmp.Or(object.GetNamespace(), "default") }
