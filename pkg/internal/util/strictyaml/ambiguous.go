package strictyaml

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// OctalProblem describes a whole number whose leading zero changes its value. It is empty for any other node.
func OctalProblem(n *yaml.Node) string {
	if n.ShortTag() != intTag {
		return ""
	}
	digits := strings.ReplaceAll(n.Value, "_", "")
	decimal, err := strconv.ParseInt(digits, 10, 64)
	if read, _ := strconv.ParseInt(digits, 0, 64); err == nil && read != decimal {
		return fmt.Sprintf("YAML reads %s as the octal number %d; write %d or %[2]d, or put text in quotes", n.Value, read, decimal)
	}
	return ""
}

// TagProblem describes a tag that a parser drops, such as !env or !vault. It is empty for any other node.
// It does not quote the tag, which may be the beginning of a password.
func TagProblem(n *yaml.Node) string {
	standard := []string{"!!str", intTag, floatTag, boolTag, nullTag, "!!map", "!!seq", "!!timestamp", "!!merge"}
	if n.Style&yaml.TaggedStyle == 0 || slices.Contains(standard, n.ShortTag()) {
		return ""
	}
	return "YAML reads a word that begins with ! as a tag, and drops it; remove it, or put the whole value in quotes"
}

// noteAmbiguous records a problem, if there is one, with a node that is read all the same.
func (w *walker) noteAmbiguous(n *yaml.Node, path, message string) {
	if message != "" {
		w.problems = append(w.problems, Problem{Line: n.Line, Path: path, Message: message, Ambiguous: true})
	}
}
