package strictyaml

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// maxListedFields is the most field names that the message for an unknown field lists.
const maxListedFields = 24

// convertMapping converts a YAML mapping for the struct or map type t. It refuses unknown and repeated keys.
func (w *walker) convertMapping(n *yaml.Node, t reflect.Type, path string) any {
	if n.Kind != yaml.MappingNode {
		return w.refuseType(n, path, "expected a mapping, found %s; write \"name: value\" lines", describeValue(n))
	}
	fields := fieldsOf(t)
	advice := sync.OnceValue(func() suggestions { return suggestionsFor(fields) })
	object := map[string]any{}
	firstLine := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, name := pair[0], pair[0].Value
		// Keys that are refused cost as much, each time that an alias brings them.
		if !w.withinLimits(len(path) + len(name)) {
			break
		}
		child := strings.TrimPrefix(path+"."+name, ".")
		field, known := fields[name]
		if t.Kind() == reflect.Map {
			field, known = t.Elem(), true
		}
		w.recordAmbiguous(key, child, TagProblem(key))
		switch {
		case key.Kind != yaml.ScalarNode:
			w.refuse(key, child, "a key must be text; write it out, or fill in the {{ template }} first")
		case key.ShortTag() == "!!merge":
			w.refuse(key, child, "merge keys are not supported; write the fields out")
		case firstLine[name] != 0:
			w.refuse(key, child, "already set on line %d; keep one of them", firstLine[name])
		case !known && strings.Contains(name, noBreakSpace):
			w.refuse(key, child, noBreakSpaceAdvice)
		case !known:
			w.refuse(key, child, "unknown field; %s", advice().suggest(name))
		default:
			firstLine[name], w.lines[child] = key.Line, key.Line
			// A field with no value is a field left out, but a label with no value is a label.
			if value := w.convert(pair[1], field, child); value != nil {
				object[name] = value
			} else if t.Kind() == reflect.Map && field.Kind() == reflect.String {
				object[name] = ""
			}
		}
	}
	return object
}

// fieldsOf lists a struct's fields by their JSON names, with those of embedded structs.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		} else if name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

// suggestions holds the advice for an unknown field of one struct.
type suggestions struct {
	// byFolded has each field under its folded name.
	byFolded  map[string]string
	otherwise string
}

func suggestionsFor(fields map[string]reflect.Type) suggestions {
	s := suggestions{byFolded: map[string]string{}, otherwise: "check its spelling and indentation"}
	known := slices.Sorted(maps.Keys(fields))
	for _, name := range slices.Backward(known) {
		s.byFolded[foldName(name)] = name
	}
	if len(known) <= maxListedFields {
		s.otherwise = "the fields here are " + strings.Join(known, ", ")
	}
	return s
}

// suggest returns the advice for an unknown field: the field that was probably meant, or else general advice.
func (s suggestions) suggest(name string) string {
	if field, found := s.byFolded[foldName(name)]; found {
		return "write " + field
	}
	return s.otherwise
}

// foldName normalizes a field's name by removing what people get wrong: its case, its separators and a plural.
func foldName(name string) string {
	return strings.TrimSuffix(strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "-", ""), "_", ""), "s")
}
