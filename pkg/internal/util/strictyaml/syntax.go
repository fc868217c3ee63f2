package strictyaml

import (
	"strconv"
	"strings"
)

const (
	noBreakSpace       = "\u00a0"
	noBreakSpaceAdvice = "it has a no-break space, as text copied from a web page may; type a plain space"
)

// SyntaxProblem gives the line and the likely cause of a YAML parser's error in text.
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
		if advice := unseenMistake(lines[n-1]); advice != "" {
			return Problem{Line: n, Message: "not valid YAML: " + advice}
		}
	}
	return Problem{Line: number, Message: "not valid YAML: " + cause + "; check indentation and quotes, here and just below"}
}

// unseenMistake names what copying and editors bring in, and the parser's words do not point to.
func unseenMistake(line string) string {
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
