package adopt

import (
	"regexp"
	"strings"
	"unicode"
)

// cutWord takes the first word off a line of a unit file, by systemd's quoting.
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

// quoteWord makes a word of a command that systemd hands on as it is.
func quoteWord(word string) string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "$", "$$", "%", "%%").Replace(word)
	if word == "" || strings.ContainsAny(word, `\"';`) || strings.ContainsFunc(word, unicode.IsSpace) {
		return `"` + escaped + `"`
	}
	return escaped
}

// specify fills in the specifiers that kubelet units use.
func specify(text, hostname string) string {
	short, _, _ := strings.Cut(hostname, ".")
	return strings.NewReplacer("%%", "%", "%H", hostname, "%l", short).Replace(text)
}

// expand fills variables into a command: $NAME as a word of its own is split, and ${NAME} is not.
func expand(command string, env map[string]string) []string {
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

// readVariables adds the assignments of an EnvironmentFile to env. A quoted value may span lines.
func readVariables(text string, env map[string]string) {
	assignment := regexp.MustCompile(`(?ms)^[ \t]*(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|((?:[^\n\\]|\\.)*))`)
	inQuotes := strings.NewReplacer("\\\n", "", `\"`, `"`, `\\`, `\`, `\$`, `$`, "\\`", "`")
	escape := regexp.MustCompile(`\\\n|\\(.)`)
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		env[match[1]] = inQuotes.Replace(match[2]) + match[3] + strings.TrimSpace(escape.ReplaceAllString(match[4], "$1"))
	}
}
