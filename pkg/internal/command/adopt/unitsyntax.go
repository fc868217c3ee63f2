package adopt

import (
	"regexp"
	"strings"
	"unicode"
)

// cutWord splits the first word off a line of a unit file, following systemd's quoting.
func cutWord(line string) (word, rest string) {
	var text strings.Builder
	var quote rune
	escaped := false
	line = strings.TrimSpace(line)
	for i, c := range line {
		switch {
		case escaped && c == 'n':
			c, escaped = '\n', false
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
			continue
		case quote != 0 && c == quote:
			quote = 0
			continue
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
			continue
		case quote == 0 && unicode.IsSpace(c):
			return text.String(), strings.TrimSpace(line[i:])
		}
		text.WriteRune(c)
	}
	return text.String(), ""
}

func splitWords(line string) []string {
	var words []string
	for line = strings.TrimSpace(line); line != ""; {
		var word string
		word, line = cutWord(line)
		words = append(words, word)
	}
	return words
}

// quoteWord escapes a word so that systemd passes it to a command unchanged.
func quoteWord(word string) string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "$", "$$", "%", "%%").Replace(word)
	if word == "" || strings.ContainsAny(word, `\"';`) || strings.ContainsFunc(word, unicode.IsSpace) {
		return `"` + escaped + `"`
	}
	return escaped
}

// expandSpecifiers replaces the % specifiers that kubelet units use.
func expandSpecifiers(text, hostname string) string {
	short, _, _ := strings.Cut(hostname, ".")
	return strings.NewReplacer("%%", "%", "%H", hostname, "%l", short).Replace(text)
}

// expandCommand splits a command into words and replaces its variables.
// As in systemd, the value of $NAME is split, and that of ${NAME} is not.
func expandCommand(command string, env map[string]string) []string {
	whole, within := regexp.MustCompile(`^\$\w+$`), regexp.MustCompile(`\$\$|\$\{\w+\}`)
	var words []string
	for _, word := range splitWords(command) {
		if whole.MatchString(word) {
			words = append(words, splitWords(env[word[1:]])...)
			continue
		}
		words = append(words, within.ReplaceAllStringFunc(word, func(variable string) string {
			if variable == "$$" {
				return "$"
			}
			return env[strings.Trim(variable, "${}")]
		}))
	}
	return words
}

// parseEnvironmentFile adds the assignments of an EnvironmentFile to env. A quoted value may span lines.
func parseEnvironmentFile(text string, env map[string]string) {
	assignment := regexp.MustCompile(`(?ms)^[ \t]*(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|((?:[^\n\\]|\\.)*))`)
	inQuotes := strings.NewReplacer("\\\n", "", `\"`, `"`, `\\`, `\`, `\$`, `$`, "\\`", "`")
	escape := regexp.MustCompile(`\\\n|\\(.)`)
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		env[match[1]] = inQuotes.Replace(match[2]) + match[3] + strings.TrimSpace(escape.ReplaceAllString(match[4], "$1"))
	}
}
