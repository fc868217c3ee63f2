// Package strictyaml decodes YAML or JSON into types with json tags, and reports every mistake with its line and field.
package strictyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Problem is one mistake in a document.
type Problem struct {
	Line int
	// Path is a field's path, such as "node.taints[0].key". It is empty for the document itself.
	Path    string
	Message string
	// WrongType says that the value is of another type than the field.
	WrongType bool
	// Ambiguous says that YAML reads the value as something other than it looks. The field is set to what YAML reads.
	Ambiguous bool
}

// Error returns the path and the message. It leaves out the line, which only a caller that knows the file can use.
func (p Problem) Error() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// Decode decodes the single document in data into into, and returns the problems of its fields. Empty documents are skipped.
// The error means that data is not a single valid document. It is a Problem if the line is known.
// Fields with problems are left unset, unless those are Ambiguous.
func Decode[T any](data []byte, into *T) ([]Problem, error) {
	root, err := parseSingleDocument(data)
	if err != nil {
		return nil, err
	}
	w := walker{lines: map[string]int{}}
	value := w.convert(root, reflect.TypeFor[T](), "")
	if w.overLimit {
		return nil, fmt.Errorf("it has more than %d keys and values, %d levels or %d MiB once its aliases are expanded",
			maxValues, maxDepth, maxBytes>>20)
	}
	checked, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return w.problems, json.Unmarshal(checked, into)
}

// Lines returns the line of each field and list item in data, by its path as in a Problem.
func Lines(data []byte) map[string]int {
	w := walker{lines: map[string]int{}}
	if root, err := parseSingleDocument(data); err == nil {
		w.convert(root, reflect.TypeFor[any](), "")
	}
	return w.lines
}

// parseSingleDocument parses data, and returns the root of its only document that is not empty.
func parseSingleDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, EmptyError{}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, SyntaxProblem(data, err)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == nullTag:
		case root != nil:
			return nil, Problem{Line: document.Content[0].Line, Message: "a second document begins; keep only one"}
		default:
			root = document.Content[0]
		}
	}
}

// EmptyError is the error for text that holds only comments, or nothing.
type EmptyError struct{}

func (EmptyError) Error() string { return "it is empty" }
