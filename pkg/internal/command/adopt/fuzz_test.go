package adopt

import (
	"slices"
	"testing"
	"unicode/utf8"
)

// FuzzUnitWords reads any text as a unit's, and reads back what eject would write.
func FuzzUnitWords(f *testing.F) {
	f.Add(`A="b \" $C" %H`, "${A}\n'x';")
	f.Fuzz(func(t *testing.T, first, second string) {
		env := map[string]string{}
		parseEnvironmentFile(first, env)
		expandCommand(second, env)
		if !utf8.ValidString(first) || !utf8.ValidString(second) {
			return
		}
		line := quoteWord(first) + " " + quoteWord(second)
		if got := expandCommand(expandSpecifiers(line, "host"), env); !slices.Equal(got, []string{first, second}) {
			t.Fatalf("%s reads as %q", line, got)
		}
	})
}
