package upgrade

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// mergeLines merges command lines, in which "|" stands between command and args.
func mergeLines(before, after, live string) string {
	container := func(line string) object {
		command, args, _ := strings.Cut(line, "|")
		return convert[object](corev1.Container{Command: strings.Fields("run -- program " + command), Args: strings.Fields(args)})
	}
	merged := convert[corev1.Container](mergeContainer(container(before), container(after), container(live)))
	if merged.Args != nil {
		merged.Command = slices.Concat(merged.Command, []string{"|"}, merged.Args)
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.Join(merged.Command, " "), "run -- program"))
}

func TestMergeFlags(t *testing.T) {
	const issuer = "--service-account-issuer="
	for name, test := range map[string]struct{ before, after, live, want string }{
		"added by both":            {"--a=1", "--a=1 --b", "--u --a=1", "--u --a=1 --b"},
		"changed by the user":      {"--a=1 --b=1", "--a=1 --b=2", "--a=9 --b=1", "--a=9 --b=2"},
		"changed by both":          {"--a=1", "--a=2", "--a=9 --u", "--a=2 --u"},
		"the same added by both":   {"", "--a=2", "--a=9 --u", "--a=2 --u"},
		"removed by the user":      {"--a=1 --b=1", "--a=1 --b=2", "--u", "--u"},
		"removed by bootlet":       {"--a=1 --b", "--b", "--a 9 --b", "--b"},
		"pairs":                    {"--a=1 --b=1", "--a=1 --b=2", "--a 1 --b 1 --u -5", "--a 1 --b=2 --u -5"},
		"a negative value":         {"--a=-1", "--a=-2", "--a -1 --u", "--a=-2 --u"},
		"already made":             {"--a=1", "--a=2", "--a 2", "--a 2"},
		"other spellings":          {"--v=1 --a-b=1", "--v=2 --a-b=2", "-v 1 --a_b=1", "--v=2 --a-b=2"},
		"moved to args":            {"--a=1", "--a=2", "| --a=1", "| --a=2"},
		"overridden in args":       {"--a=1", "--a=2", "--a=1 | --a=9", "--a=9 --a=2"},
		"the first of args":        {"", "| --a", "--u", "--u | --a"},
		"the last of args":         {"| --a", "", "| --a", ""},
		"repeated":                 {"--r=1 --r=2", "--r=1 --r=3", "--r=1 --u --r=2 --r=9", "--r=9 --r=1 --r=3 --u"},
		"one of repeated removed":  {"--r=1 --r=2", "--r=1 --r=2 --r=3", "--r=1", "--r=1 --r=3"},
		"repeated and not changed": {"--r=1", "--r=1 --b", "--r=1 --r=9", "--r=1 --r=9 --b"},
		"the issuer that signs":    {issuer + "a", issuer + "b", issuer + "a " + issuer + "u", issuer + "b " + issuer + "u"},
	} {
		if got := mergeLines(test.before, test.after, test.live); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestMergedFlagsKeepBothSidesEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 2))
	flags := []string{"a", "b", "c", "d"}
	draw := func(spellings ...string) string {
		var words []string
		for range random.IntN(6) {
			words = append(words, fmt.Sprintf(spellings[random.IntN(len(spellings))], flags[random.IntN(len(flags))], random.IntN(3)))
		}
		return strings.Join(words, " ")
	}
	of := func(line, name string) []argument {
		return withName(parseArguments("", strings.Fields(strings.ReplaceAll(line, "|", ""))), name)
	}
	for range 1000 {
		before, after := draw("--%s=%d"), draw("--%s=%d")
		live := draw("--%s=%d", "--%s %d") + " | " + draw("--%s=%d")
		merged, unedited := mergeLines(before, after, live), mergeLines(before, after, before)
		good := mergeLines(before, after, merged) == merged
		for _, name := range flags {
			old, now, present, got := of(before, name), of(after, name), of(live, name), of(merged, name)
			good = good && sameValues(of(unedited, name), now)
			if sameValues(old, now) || len(old) > 0 && len(present) == 0 {
				good = good && sameValues(got, present)
				continue
			}
			for _, arg := range slices.Concat(old, now) {
				good = good && (hasValue(old, arg) == hasValue(now, arg) || hasValue(got, arg) == hasValue(now, arg))
			}
			good = good && (len(got) == 0 || hasValue(now, got[len(got)-1]))
		}
		if !good {
			t.Fatalf("from %q to %q, %q becomes %q", before, after, live, merged)
		}
	}
}

func TestMergeImage(t *testing.T) {
	const before, after = "r.test/api:v1", "r.test/api:v2"
	for live, want := range map[string]string{
		before:                         after,
		"r.test/api:v1-fix@sha256:ab":  after,
		"mirror.test:5000/k/api:v1":    "mirror.test:5000/k/api:v2",
		"mirror.test:5000/api":         "mirror.test:5000/api:v2",
		"mirror.test/api@sha256:ab":    "mirror.test/api:v2",
		"mirror.test/api:v1@sha256:ab": "mirror.test/api:v2",
	} {
		if got, kept := mergeImage(before, after, live), mergeImage(before, before, live); got != want || kept != live {
			t.Errorf("%s becomes %s, and %s with no change", live, got, kept)
		}
	}
}
