package apply

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	strictjson "sigs.k8s.io/json"
)

// oldestMinor is the oldest Kubernetes that bootlet runs. A kind that was removed by then can never be applied.
const oldestMinor = 32

// checkObject lists the mistakes in an object that can be found without a cluster.
func checkObject(object Object) []string {
	mistakes := checkIdentity(object)
	data, err := json.Marshal(object.Object)
	if err != nil {
		return append(mistakes, err.Error())
	}
	if len(data) > maxObjectBytes {
		return append(mistakes, fmt.Sprintf("it is larger than the API's limit of %d MiB: split it", maxObjectBytes>>20))
	}
	kind := object.GroupVersionKind()
	if kind.Kind == "" || kind.Version == "" {
		return mistakes
	}
	if typed, err := scheme.Scheme.New(kind); err == nil && isServed(kind) {
		return append(mistakes, checkFields(data, typed)...)
	}
	// A custom resource's group always has a dot, so one without is a built-in group mistyped.
	if scheme.Scheme.IsGroupRegistered(kind.Group) || !strings.Contains(kind.Group, ".") {
		return append(mistakes, fmt.Sprintf("apiVersion %s has no kind %s: %s", object.GetAPIVersion(), kind.Kind, suggestKind(kind.Kind)))
	}
	if (kind.Group == extensionsGroup || kind.Group == registrationGroup) && kind.Version != "v1" {
		return append(mistakes, fmt.Sprintf("apiVersion %s is not served: use %s/v1", object.GetAPIVersion(), kind.Group))
	}
	// Of any other kind, only the metadata is known.
	data, err = json.Marshal(map[string]any{"metadata": object.Object["metadata"]})
	if err != nil {
		return append(mistakes, err.Error())
	}
	return append(mistakes, checkFields(data, &metav1.PartialObjectMetadata{})...)
}

// checkIdentity lists the mistakes in an object's apiVersion, kind, name and namespace.
func checkIdentity(object Object) []string {
	var mistakes []string
	for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
		if value, _, err := unstructured.NestedString(object.Object, strings.Split(field, ".")...); err != nil || value == "" {
			mistakes = append(mistakes, field+" is missing or is not text: set it")
		}
	}
	if text := object.GetAPIVersion(); text != "" && object.GroupVersionKind().Version == "" {
		mistakes = append(mistakes, fmt.Sprintf("apiVersion %q is not valid: write it like v1 or apps/v1", text))
	}
	for _, problem := range rest.IsValidPathSegmentName(object.GetName()) {
		mistakes = append(mistakes, "metadata.name "+problem+": rename it")
	}
	if namespace := object.GetNamespace(); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		mistakes = append(mistakes, "metadata.namespace is not valid: use at most 63 lower-case letters, digits and inner hyphens")
	}
	return mistakes
}

// checkFields decodes JSON into typed, and lists the unknown fields and the first wrong value.
func checkFields(data []byte, typed any) []string {
	unknown, err := strictjson.UnmarshalStrict(data, typed, strictjson.DisallowUnknownFields)
	var mistakes []string
	for _, field := range unknown {
		mistakes = append(mistakes, field.Error()+": check its spelling and indentation, or remove it")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return append(mistakes, fmt.Sprintf("%s has the wrong type (%s): write %s", wrong.Field, wrong.Value, describeType(wrong.Type)))
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return append(mistakes, "a value that must be base64 is not: encode it, or in a Secret move it to stringData")
	}
	if err != nil {
		return append(mistakes, "a value is not valid: "+err.Error())
	}
	return mistakes
}

// describeType tells the user how to write a value of type t.
func describeType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return "text, in quotes"
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Map, kind == reflect.Struct:
		return "keys with values"
	default:
		return "a whole number, without quotes"
	}
}

// isServed reports whether a built-in kind exists in any Kubernetes that bootlet runs.
func isServed(kind schema.GroupVersionKind) bool {
	typed, err := scheme.Scheme.New(kind)
	if lifecycle, ok := typed.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, minor := lifecycle.APILifecycleRemoved()
		return minor > oldestMinor
	}
	return err == nil
}

// suggestKind returns advice that names the stable apiVersion of a kind, ignoring case.
func suggestKind(kind string) string {
	var best schema.GroupVersionKind
	for known := range scheme.Scheme.AllKnownTypes() {
		stable := known.Version == "v1" || known.Version == "v2"
		if stable && strings.EqualFold(known.Kind, kind) && (best.Empty() || known.String() > best.String()) {
			best = known
		}
	}
	if best.Empty() {
		return "check the spelling of both"
	}
	return fmt.Sprintf("use apiVersion %s and kind %s", best.GroupVersion(), best.Kind)
}
