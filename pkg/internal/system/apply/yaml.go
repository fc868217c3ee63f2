package apply

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	yamltree "go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// section is the text of one YAML document.
type section struct {
	path string
	// skipped is the number of the file's lines that come before text.
	skipped int
	text    []byte
}

// parseYAML reads each document by itself, so that one's mistake does not hide the next one's.
func parseYAML(path string, text []byte) (documents []document, problems []error) {
	for _, s := range split(path, text) {
		d, mistakes := s.parse()
		documents, problems = append(documents, d), append(problems, mistakes...)
	}
	return documents, problems
}

// split cuts at --- and ..., which end a document wherever they begin a line.
func split(path string, text []byte) []section {
	var sections []section
	current, number, blank := section{path: path}, 0, true
	for line := range bytes.Lines(text) {
		if isMarker(line, "---") || isMarker(line, "...") {
			if !blank {
				sections = append(sections, current)
			}
			current, blank = section{path: path, skipped: number}, true
			line = append([]byte("   "), bytes.TrimLeft(line[3:], " \t")...)
		}
		number++
		content := bytes.TrimSpace(line)
		if blank && (len(content) == 0 || content[0] == '#' || bytes.HasPrefix(line, []byte("%YAML"))) {
			current.skipped = number
			continue
		}
		current.text, blank = append(current.text, line...), false
	}
	if !blank {
		sections = append(sections, current)
	}
	return sections
}

func isMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t\n"))
}

func (s section) parse() (document, []error) {
	var root yamltree.Node
	decoder := yamltree.NewDecoder(bytes.NewReader(s.text))
	if err := decoder.Decode(&root); err != nil {
		return document{}, []error{s.syntaxError(err)}
	}
	// The parser stops without a word at a line that is indented less than the first.
	if err := decoder.Decode(new(yamltree.Node)); !errors.Is(err, io.EOF) {
		return document{}, []error{s.mistake(1, "more text follows the object that begins here: indent its top-level keys alike, and put --- between objects")}
	}
	problems := append(s.checkKeys(&root), s.checkAmbiguous(&root, "", false)...)
	if expandedSize(&root, map[*yamltree.Node]int{}) > maxFileBytes {
		problems = append(problems, s.mistake(1, fmt.Sprintf("its aliases expand past the limit of %d MiB: use fewer", maxFileBytes>>20)))
	}
	if len(problems) > 0 {
		return document{}, problems
	}
	// The values come from kubectl's own parser, so that yes and 0644 mean here what they mean there.
	data, err := yaml.YAMLToJSON(s.text)
	d := document{line: s.skipped + 1}
	if err == nil {
		err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &d.value)
	}
	if err != nil {
		return document{}, []error{s.syntaxError(err)}
	}
	return d, nil
}

func (s section) mistake(line int, text string) error {
	return fmt.Errorf("%s:%d: %s", s.path, s.skipped+line, text)
}

// syntaxError moves the parser's line number from the document to the file.
func (s section) syntaxError(err error) error {
	problem := strictyaml.SyntaxProblem(s.text, err)
	return s.mistake(problem.Line, problem.Message)
}

func (s section) checkKeys(node *yamltree.Node) []error {
	var problems []error
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind != yamltree.MappingNode || i%2 == 1 {
			problems = append(problems, s.checkKeys(child)...)
		} else if child.Kind == yamltree.MappingNode || child.Kind == yamltree.SequenceNode || child.Tag == "!!null" {
			problems = append(problems, s.mistake(child.Line, "a key must be text: quote it, or fill in the {{ template }} first"))
		} else if first, seen := lines[child.Value]; seen && child.Tag != "!!merge" {
			problems = append(problems, s.mistake(child.Line,
				fmt.Sprintf("key %q is already set at line %d: keep one, or put --- between two objects", child.Value, s.skipped+first)))
		} else {
			lines[child.Value] = child.Line
		}
	}
	return problems
}

// expandedSize estimates a node's bytes with its aliases written out, up to just past the limit.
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
