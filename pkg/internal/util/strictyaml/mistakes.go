package strictyaml

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	noBreakSpace       = "\u00a0"
	noBreakSpaceAdvice = "it has a no-break space, as text copied from a web page may; type a plain space"
)

// SyntaxProblem returns the line and the likely cause of the error that a YAML parser gave for text.
func SyntaxProblem(text []byte, err error) Problem {
	number, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if place, rest, ok := strings.Cut(cause, ": "); ok {
		if n, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
			number, cause = n, rest
		}
	}
	if strings.HasPrefix(cause, "unknown anchor") {
		// The parser quotes the word, which may be a password that begins with a star.
		cause = "a value begins with * but names no anchor"
	}
	// The parser's line may be one off either way.
	lines := strings.Split(string(text), "\n")
	for n := max(number-1, 1); n <= min(number+1, len(lines)); n++ {
		if advice := pasteMistakeAdvice(lines[n-1]); advice != "" {
			return Problem{Line: n, Message: "not valid YAML: " + advice}
		}
	}
	return Problem{Line: number, Message: "not valid YAML: " + cause + "; check indentation and quotes, here and just below"}
}

// pasteMistakeAdvice returns advice for a mistake that pasting or an editor makes and the parser's error does not explain, or "".
func pasteMistakeAdvice(line string) string {
	switch {
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown fence; remove it"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "it is indented with a tab; indent with spaces"
	case strings.Contains(line, noBreakSpace):
		return noBreakSpaceAdvice
	default:
		return ""
	}
}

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

// recordAmbiguous records an Ambiguous problem for a node, unless message is empty.
func (w *walker) recordAmbiguous(n *yaml.Node, path, message string) {
	if message != "" {
		w.problems = append(w.problems, Problem{Line: n.Line, Path: path, Message: message, Ambiguous: true})
	}
}
