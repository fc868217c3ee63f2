package strictyaml

import (
	"encoding/json"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Aliases can make a small document endless.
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

// walker turns YAML nodes into JSON values that fit a type, and notes those that do not.
type walker struct {
	problems             []Problem
	lines                map[string]int
	values, depth, bytes int
	exhausted            bool
}

func (w *walker) refuse(n *yaml.Node, path, format string, args ...any) any {
	w.problems = append(w.problems, Problem{Line: n.Line, Path: path, Message: fmt.Sprintf(format, args...)})
	return nil
}

func (w *walker) refuseType(n *yaml.Node, path, format string, args ...any) any {
	w.problems = append(w.problems, Problem{Line: n.Line, Path: path, Message: fmt.Sprintf(format, args...), WrongType: true})
	return nil
}

// affords counts one key or value against the limits.
func (w *walker) affords(bytes int) bool {
	w.values++
	w.bytes += bytes
	w.exhausted = w.exhausted || w.values > maxValues || w.depth > maxDepth || w.bytes > maxBytes
	return !w.exhausted
}

func (w *walker) value(n *yaml.Node, t reflect.Type, path string) any {
	w.depth++
	defer func() { w.depth-- }()
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	// A long key is in the path of all that lies below it.
	if !w.affords(len(path)+len(n.Value)) || n.ShortTag() == nullTag {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if custom, ok := reflect.New(t).Interface().(json.Unmarshaler); ok {
		return w.custom(n, custom, path)
	}
	w.noteAmbiguous(n, path, TagProblem(n))
	if t.Kind() == reflect.Interface {
		t = naturalType(n)
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return w.mapping(n, t, path)
	case reflect.Slice:
		return w.list(n, t.Elem(), path)
	case reflect.String:
		return w.text(n, path)
	default:
		return w.scalar(n, t, path)
	}
}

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

func (w *walker) custom(n *yaml.Node, target json.Unmarshaler, path string) any {
	value := w.value(n, reflect.TypeFor[any](), path)
	data, err := json.Marshal(value)
	if err == nil {
		err = target.UnmarshalJSON(data)
	}
	if err == nil {
		return value
	}
	if _, ok := target.(*metav1.Duration); ok {
		return w.refuse(n, path, "%s is not a duration; use the units h, m and s, as in 8760h or 1m30s", describe(n))
	}
	return w.refuse(n, path, "%v", err)
}

func (w *walker) list(n *yaml.Node, element reflect.Type, path string) any {
	if n.Kind != yaml.SequenceNode {
		return w.refuseType(n, path, "expected a list, found %s; write [a, b], or begin each item's line with \"- \"", describe(n))
	}
	items := make([]any, len(n.Content))
	for i, item := range n.Content {
		if w.exhausted {
			break
		}
		child := fmt.Sprintf("%s[%d]", path, i)
		w.lines[child] = item.Line
		items[i] = w.value(item, element, child)
	}
	return items
}

func (w *walker) text(n *yaml.Node, path string) any {
	if naturalType(n).Kind() != reflect.String {
		return w.refuseType(n, path, "expected text, found %s; write one value, in quotes", describe(n))
	}
	return n.Value
}

func (w *walker) scalar(n *yaml.Node, t reflect.Type, path string) any {
	target := reflect.New(t)
	expected, fits := "a whole number in range", n.ShortTag() == intTag
	switch t.Kind() {
	case reflect.Bool:
		expected, fits = "true or false", true
	case reflect.Float32, reflect.Float64:
		expected, fits = "a number", true
	}
	if !fits || n.Style != 0 || n.Decode(target.Interface()) != nil {
		return w.refuseType(n, path, "expected %s, without quotes, found %s", expected, describe(n))
	}
	w.noteAmbiguous(n, path, OctalProblem(n))
	return target.Interface()
}

// describe never quotes text, which may be a secret.
func describe(n *yaml.Node) string {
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
