package strictyaml

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// maxListedFields is the most field names that are still a help in a message.
const maxListedFields = 24

func (w *walker) mapping(n *yaml.Node, t reflect.Type, path string) any {
	if n.Kind != yaml.MappingNode {
		return w.refuseType(n, path, "expected a mapping, found %s; write \"name: value\" lines", describe(n))
	}
	fields := fieldsOf(t)
	advice := sync.OnceValue(func() suggestions { return suggestionsFor(fields) })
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
			w.refuse(key, child, "unknown field; %s", advice().suggest(name))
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
		s.byFolded[fold(name)] = name
	}
	if len(known) <= maxListedFields {
		s.otherwise = "the fields here are " + strings.Join(known, ", ")
	}
	return s
}

func (s suggestions) suggest(name string) string {
	if field, found := s.byFolded[fold(name)]; found {
		return "write " + field
	}
	return s.otherwise
}

// fold takes out of a name what people get wrong: its case, its separators and a plural.
func fold(name string) string {
	return strings.TrimSuffix(strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "-", ""), "_", ""), "s")
}
