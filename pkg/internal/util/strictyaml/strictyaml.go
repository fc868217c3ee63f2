// Package strictyaml decodes YAML or JSON into types with json tags, and reports every mistake with its place.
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

// Error leaves out the line, which means something only to a caller that knows the file.
func (p Problem) Error() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// Decode fills what into points to from the one document in data. Empty documents are skipped.
// The error is for data that is no such document, and is a Problem where it has a line.
// Fields with problems are left unset, unless those are Ambiguous.
func Decode[T any](data []byte, into *T) ([]Problem, error) {
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	w := walker{lines: map[string]int{}}
	value := w.value(root, reflect.TypeFor[T](), "")
	if w.exhausted {
		return nil, fmt.Errorf("it has more than %d keys and values, %d levels or %d MiB once its aliases are expanded",
			maxValues, maxDepth, maxBytes>>20)
	}
	checked, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return w.problems, json.Unmarshal(checked, into)
}

// Lines gives the line of each field and list item in data, by its path as a Problem spells it.
func Lines(data []byte) map[string]int {
	w := walker{lines: map[string]int{}}
	if root, err := onlyDocument(data); err == nil {
		w.value(root, reflect.TypeFor[any](), "")
	}
	return w.lines
}

func onlyDocument(data []byte) (*yaml.Node, error) {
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
