package strictyaml

import (
	"encoding/json"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Limits on a document after its aliases are expanded, since aliases can make a small document endless.
const (
	maxValues = 200_000
	maxDepth  = 32
	maxBytes  = 16 << 20
)

const (
	nullTag  = "!!null"
	boolTag  = "!!bool"
	intTag   = "!!int"
	floatTag = "!!float"
)

// walker converts YAML nodes into JSON values for a Go type, and records a Problem for each node that does not fit.
type walker struct {
	problems             []Problem
	lines                map[string]int
	values, depth, bytes int
	overLimit            bool
}

// refuse records a problem, and returns nil as the node's value.
func (w *walker) refuse(n *yaml.Node, path, format string, args ...any) any {
	w.problems = append(w.problems, Problem{Line: n.Line, Path: path, Message: fmt.Sprintf(format, args...)})
	return nil
}

// refuseType is refuse for a value of the wrong type.
func (w *walker) refuseType(n *yaml.Node, path, format string, args ...any) any {
	w.problems = append(w.problems, Problem{Line: n.Line, Path: path, Message: fmt.Sprintf(format, args...), WrongType: true})
	return nil
}

// withinLimits counts one key or value of that size, and reports whether the document is still within the limits.
func (w *walker) withinLimits(bytes int) bool {
	w.values++
	w.bytes += bytes
	w.overLimit = w.overLimit || w.values > maxValues || w.depth > maxDepth || w.bytes > maxBytes
	return !w.overLimit
}

// convert converts a node for type t. It returns nil for a null, and for a node that is refused.
func (w *walker) convert(n *yaml.Node, t reflect.Type, path string) any {
	w.depth++
	defer func() { w.depth-- }()
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	// A long key is in the path of all that lies below it.
	if !w.withinLimits(len(path)+len(n.Value)) || n.ShortTag() == nullTag {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if custom, ok := reflect.New(t).Interface().(json.Unmarshaler); ok {
		return w.convertCustom(n, custom, path)
	}
	w.recordAmbiguous(n, path, TagProblem(n))
	if t.Kind() == reflect.Interface {
		t = naturalType(n)
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return w.convertMapping(n, t, path)
	case reflect.Slice:
		return w.convertList(n, t.Elem(), path)
	case reflect.String:
		return w.convertString(n, path)
	default:
		return w.convertScalar(n, t, path)
	}
}

// naturalType returns the Go type that a node has by its YAML kind and tag.
func naturalType(n *yaml.Node) reflect.Type {
	switch {
	case n.Kind == yaml.MappingNode:
		return reflect.TypeFor[map[string]any]()
	case n.Kind == yaml.SequenceNode:
		return reflect.TypeFor[[]any]()
	case n.ShortTag() == boolTag:
		return reflect.TypeFor[bool]()
	case n.ShortTag() == intTag:
		return reflect.TypeFor[int64]()
	case n.ShortTag() == floatTag:
		return reflect.TypeFor[float64]()
	default:
		return reflect.TypeFor[string]()
	}
}

// convertCustom converts a node for a type with its own UnmarshalJSON method, which decides whether the value is valid.
func (w *walker) convertCustom(n *yaml.Node, target json.Unmarshaler, path string) any {
	value := w.convert(n, reflect.TypeFor[any](), path)
	data, err := json.Marshal(value)
	if err == nil {
		err = target.UnmarshalJSON(data)
	}
	if err == nil {
		return value
	}
	if _, ok := target.(*metav1.Duration); ok {
		return w.refuse(n, path, "%s is not a duration; use the units h, m and s, as in 8760h or 1m30s", describeValue(n))
	}
	return w.refuse(n, path, "%v", err)
}

func (w *walker) convertList(n *yaml.Node, element reflect.Type, path string) any {
	if n.Kind != yaml.SequenceNode {
		return w.refuseType(n, path, "expected a list, found %s; write [a, b], or begin each item's line with \"- \"", describeValue(n))
	}
	items := make([]any, len(n.Content))
	for i, item := range n.Content {
		if w.overLimit {
			break
		}
		child := fmt.Sprintf("%s[%d]", path, i)
		w.lines[child] = item.Line
		items[i] = w.convert(item, element, child)
	}
	return items
}

func (w *walker) convertString(n *yaml.Node, path string) any {
	if naturalType(n).Kind() != reflect.String {
		return w.refuseType(n, path, "expected text, found %s; write one value, in quotes", describeValue(n))
	}
	return n.Value
}

// convertScalar converts a node for a boolean or numeric type.
func (w *walker) convertScalar(n *yaml.Node, t reflect.Type, path string) any {
	target := reflect.New(t)
	expected, fits := "a whole number in range", n.ShortTag() == intTag
	switch t.Kind() {
	case reflect.Bool:
		expected, fits = "true or false", true
	case reflect.Float32, reflect.Float64:
		expected, fits = "a number", true
	}
	if !fits || n.Style != 0 || n.Decode(target.Interface()) != nil {
		return w.refuseType(n, path, "expected %s, without quotes, found %s", expected, describeValue(n))
	}
	w.recordAmbiguous(n, path, OctalProblem(n))
	return target.Interface()
}

// describeValue says what kind of value a node holds, for a message. It never quotes text, which may be a secret.
func describeValue(n *yaml.Node) string {
	switch naturalType(n).Kind() {
	case reflect.Map:
		return "a mapping"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "this text"
	case reflect.Bool:
		return n.Value
	default:
		return "the number " + n.Value
	}
}
