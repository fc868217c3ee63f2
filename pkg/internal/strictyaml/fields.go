package strictyaml

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxListedFields is the most field names that are still a help in a message.
const maxListedFields = 24

func (w *walker) mapping(n *yaml.Node, t reflect.Type, path string) any {
	if n.Kind != yaml.MappingNode {
		return w.refuseType(n, path, "expected a mapping, found %s; write \"name: value\" lines", describe(n))
	}
	fields := fieldsOf(t)
	object := map[string]any{}
	firstLine := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, name := pair[0], pair[0].Value
		// Keys that are refused cost as much, each time that an alias brings them.
		if !w.affords(len(path) + len(name)) {
			break
		}
		child := strings.TrimPrefix(path+"."+name, ".")
		field, known := fields[name]
		if t.Kind() == reflect.Map {
			field, known = t.Elem(), true
		}
		w.noteAmbiguous(key, child, TagProblem(key))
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
			w.refuse(key, child, "unknown field; %s", suggest(name, slices.Sorted(maps.Keys(fields))))
		default:
			firstLine[name], w.lines[child] = key.Line, key.Line
			// A field with no value is a field left out, but a label with no value is a label.
			if value := w.value(pair[1], field, child); value != nil {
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

func suggest(name string, known []string) string {
	fold := func(s string) string {
		return strings.TrimSuffix(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(s)), "s")
	}
	for _, candidate := range known {
		if fold(candidate) == fold(name) {
			return "write " + candidate
		}
	}
	if len(known) > maxListedFields {
		return "check its spelling and indentation"
	}
	return "the fields here are " + strings.Join(known, ", ")
}
