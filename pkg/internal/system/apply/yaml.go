package apply

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// yamlSource is where in a file one YAML document begins.
type yamlSource struct {
	path string
	// linesBefore is the number of the file's lines that come before the document.
	linesBefore int
}

// errorAt returns an error that begins with the file's name and line. line is counted from the start of the document.
func (s yamlSource) errorAt(line int, text string) error {
	return fmt.Errorf("%s:%d: %s", s.path, s.linesBefore+line, text)
}

// parseYAML parses each document of a file separately, so that a mistake in one does not hide those in the next.
func parseYAML(path string, text []byte) (documents []document, problems []error) {
	// YAMLReader knows only a line of --- as a separator. A version directive, an end marker and JSON after --- are valid YAML too.
	separators := strings.NewReplacer("\n%YAML 1.", "\n#YAML 1.", "\n...", "\n---", "\n--- {", "\n---\n{")
	stream := separators.Replace("\n" + string(text))[1:]
	// The buffer holds the whole file, because YAMLReader drops a last line that exactly fills its buffer and has no line end.
	reader := utilyaml.NewYAMLReader(bufio.NewReaderSize(strings.NewReader(stream), len(stream)+1))
	for source := (yamlSource{path: path}); ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, problems
		} else if err != nil {
			// The reader's error quotes the line, which may hold a secret.
			return documents, append(problems, source.errorAt(1, "text follows --- or ... in or after this document: move it to the next line"))
		}
		parsed, mistakes := source.parse(part)
		documents = append(documents, parsed)
		problems = append(problems, mistakes...)
		source.linesBefore += bytes.Count(part, []byte("\n")) + 1
	}
}

// parse checks one document's syntax tree, and then decodes the document as kubectl does.
func (s yamlSource) parse(text []byte) (document, []error) {
	var tree yamltree.Node
	decoder := yamltree.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&tree); errors.Is(err, io.EOF) {
		return document{}, nil
	} else if err != nil {
		return document{}, s.syntaxError(text, err)
	}
	root := tree.Content[0]
	// The parser silently stops at a line that is indented less than the first.
	if err := decoder.Decode(new(yamltree.Node)); !errors.Is(err, io.EOF) {
		const problem = "more text follows the object that begins here: indent its top-level keys alike, and put --- between objects"
		return document{}, []error{s.errorAt(root.Line, problem)}
	}
	if expandedSize(root, map[*yamltree.Node]int{}) > maxFileBytes {
		problem := fmt.Sprintf("its aliases expand past the limit of %d MiB: use fewer", maxFileBytes>>20)
		return document{}, []error{s.errorAt(root.Line, problem)}
	}
	if problems := s.checkNode(root, "", false); len(problems) > 0 {
		return document{}, problems
	}
	// checkNode has refused duplicate keys. YAMLToJSONStrict would also refuse a key that overrides a merged one.
	data, err := yaml.YAMLToJSON(text)
	parsed := document{line: s.linesBefore + root.Line}
	if err == nil {
		err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &parsed.value)
	}
	if err != nil {
		return document{}, s.syntaxError(text, err)
	}
	return parsed, nil
}

func (s yamlSource) syntaxError(text []byte, err error) []error {
	problem := strictyaml.SyntaxProblem(text, err)
	return []error{s.errorAt(problem.Line, problem.Message)}
}

// expandedSize estimates a node's bytes with its aliases written out, up to just past the limit.
// The YAML library limits only the number of nodes, so many aliases of one long string would exhaust the memory.
func expandedSize(node *yamltree.Node, anchors map[*yamltree.Node]int) int {
	if node.Alias != nil {
		return anchors[node.Alias]
	}
	size := len(node.Value) + 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), maxFileBytes+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
