package apply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// checkNode refuses duplicate keys, and the keys and values that kubectl's parser reads as something other than they look.
// field is the key that node is under. typed says that the object is of a built-in kind, whose types are checked later.
func (s yamlSource) checkNode(node *yamltree.Node, field string, typed bool) (problems []error) {
	// The content of an anchor is checked where it is defined, but a scalar's meaning depends on the field that uses it.
	if node.Alias != nil && node.Alias.Kind == yamltree.ScalarNode {
		node = node.Alias
	}
	if problem := valueProblem(node, field, typed); problem != "" {
		problems = append(problems, s.errorAt(node.Line, problem))
	}
	if node.Kind != yamltree.MappingNode {
		for _, child := range node.Content {
			problems = append(problems, s.checkNode(child, field, typed)...)
		}
		return problems
	}
	// Only a document and a List's items are objects of their own. Any other kind is part of what holds it.
	if field == "" || field == "items" && typed {
		if kind := schema.FromAPIVersionAndKind(textOf(node, "apiVersion"), textOf(node, "kind")); kind.Kind != "" {
			typed = kind.Kind == "List" || scheme.Scheme.Recognizes(kind)
		}
	}
	firstLine := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if problem := keyProblem(key); problem != "" {
			problems = append(problems, s.errorAt(key.Line, problem))
		} else if first, seen := firstLine[key.Value]; seen && key.Tag != "!!merge" {
			problem = fmt.Sprintf("key %q is already set at line %d: keep one, or put --- between two objects", key.Value, first)
			problems = append(problems, s.errorAt(key.Line, problem))
		} else {
			firstLine[key.Value] = s.linesBefore + key.Line
		}
		problems = append(problems, s.checkNode(value, key.Value, typed)...)
	}
	return problems
}

// textOf returns the value of a key in a mapping, or "".
func textOf(mapping *yamltree.Node, key string) string {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1].Value
		}
	}
	return ""
}

// keyProblem describes a key that is not text, or that YAML would change. It is empty for any other key.
func keyProblem(key *yamltree.Node) string {
	if key.Kind == yamltree.MappingNode || key.Kind == yamltree.SequenceNode || key.Tag == "!!null" {
		return "a key must be text: quote it, or fill in the {{ template }} first"
	}
	if read := respelled(key); read != "" {
		return fmt.Sprintf("YAML reads the key %s as %s; put it in quotes", key.Value, read)
	}
	return strictyaml.TagProblem(key)
}

// valueProblem describes a value of field that YAML would change. It is empty if the change is harmless, or is caught by its type.
func valueProblem(node *yamltree.Node, field string, typed bool) string {
	field = strings.ToLower(field)
	switch read := respelled(node); {
	case node.ShortTag() == "!!binary": // kubectl decodes it
		return ""
	case node.ShortTag() == "!!int" && containsAny(field, "mode", "perm", "umask"): // a file mode does look like octal
		return ""
	case typed || read == "":
	case (read == "true" || read == "false") && !strings.EqualFold(read, node.Value):
		return fmt.Sprintf("YAML reads %s as %s; write %[2]s, or put text in quotes", node.Value, read)
	case node.ShortTag() == "!!float" && (strings.HasSuffix(field, "tag") || containsAny(field, "version", "release")):
		return fmt.Sprintf("YAML reads %s as the number %s; put it in quotes", node.Value, read)
	}
	return cmp.Or(strictyaml.TagProblem(node), strictyaml.OctalProblem(node))
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// respelled returns the number or boolean that kubectl reads an unquoted scalar as, or "" if that is spelled the same.
func respelled(node *yamltree.Node) string {
	// These are the booleans of YAML 1.1, which kubectl's parser has and the one that built the tree has not.
	olderBoolean := slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(node.Value))
	if node.Kind != yamltree.ScalarNode || node.Style != 0 ||
		!olderBoolean && !slices.Contains([]string{"!!int", "!!float", "!!bool"}, node.ShortTag()) {
		return ""
	}
	read, err := yaml.YAMLToJSON([]byte(node.Value))
	if err != nil || string(read) == node.Value || json.Unmarshal(read, new(string)) == nil {
		return ""
	}
	return string(read)
}
