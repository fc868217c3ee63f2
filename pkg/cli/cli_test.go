package cli

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// runLine must be given only command lines that change no host.
func runLine(t *testing.T, args ...string) (status int, out, errOut string) {
	t.Helper()
	var stdout, stderr strings.Builder
	status = Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return status, stdout.String(), stderr.String()
}

func walk(cmd *cobra.Command, path []string, visit func(cmd *cobra.Command, path []string)) {
	visit(cmd, slices.Clip(path))
	for _, sub := range cmd.Commands() {
		walk(sub, append(slices.Clip(path), sub.Name()), visit)
	}
}

// checkExamples requires an example, and parses each one as a command line of cmd. It runs none of them.
func checkExamples(t *testing.T, cmd *cobra.Command) {
	t.Helper()
	if cmd.Example == "" {
		t.Errorf("%s has no example", cmd.CommandPath())
	}
	for line := range strings.Lines(cmd.Example) {
		line, _, _ = strings.Cut(line, " > ")
		args, indented := strings.CutPrefix(line, "  bootlet ")
		found, rest, err := newRoot(io.Discard).Find(strings.Fields(args))
		if !indented || err != nil || found.CommandPath() != cmd.CommandPath() {
			t.Errorf("%q is not an indented example of %s: %v", line, cmd.CommandPath(), err)
			continue
		}
		parseErr := found.ParseFlags(rest)
		err = errors.Join(parseErr, found.ValidateArgs(found.Flags().Args()), found.ValidateRequiredFlags(), found.ValidateFlagGroups())
		if err != nil {
			t.Errorf("the example %q: %v", line, err)
		}
	}
}

func TestHelpIsGroupedByTask(t *testing.T) {
	_, out, _ := runLine(t, "--help")
	if !strings.Contains(out, "Create a cluster:\n") || strings.Contains(out, "Additional Commands") {
		t.Error(out)
	}
}

func TestEveryCommandExplainsItself(t *testing.T) {
	walk(newRoot(io.Discard), nil, func(cmd *cobra.Command, path []string) {
		if len(path) == 1 && !cmd.Hidden && !cmd.Root().ContainsGroup(cmd.GroupID) {
			t.Errorf("%s is in no group of the help: add it in addHelpGroups", path)
		}
		if !cmd.HasSubCommands() && !cmd.DisableFlagParsing && !slices.Contains(path, "internal") {
			checkExamples(t, cmd)
		}
		if cmd.Short == "" || !unicode.IsUpper(rune(cmd.Short[0])) || strings.HasSuffix(cmd.Short, ".") {
			t.Errorf("%s: %q should begin with a capital, and end without a full stop", path, cmd.Short)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Usage == "" || flag.Name != strings.ToLower(flag.Name) || strings.Contains(flag.Name, "_") {
				t.Errorf("%s: --%s should have a text, and a name in lower case with hyphens", path, flag.Name)
			}
		})
		if status, out, _ := runLine(t, append([]string{"help"}, path...)...); status != exitDone || !strings.Contains(out, cmd.CommandPath()) {
			t.Errorf("help %s: status %d\n%s", path, status, out)
		}
	})
}

func TestWrongUsageExitsTwo(t *testing.T) {
	wrong := [][]string{
		{"upp"}, {"version", "-o", "xml"}, {"version", "extra"}, {"status", "--timeout", "soon"}, {"render", "--asset-dir", ""},
	}
	walk(newRoot(io.Discard), nil, func(cmd *cobra.Command, path []string) {
		// The hidden commands pass their arguments on, and would run.
		if slices.Contains(path, "internal") || cmd.DisableFlagParsing {
			return
		}
		wrong = append(wrong, append(path, "--no-such-flag"))
		if cmd.Runnable() && cmd.Args == nil {
			t.Errorf("%s does not say which arguments it takes", path)
		}
	})
	for _, args := range wrong {
		if status, out, errOut := runLine(t, args...); status != exitUsage || out != "" || !strings.Contains(errOut, "--help'") {
			t.Errorf("%q: status %d, output %q, errors %q", args, status, out, errOut)
		}
	}
}

func TestAFailureExitsOne(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.conf")
	status, _, errOut := runLine(t, "status", "--kubeconfig", missing)
	if status != exitFailed || !strings.Contains(errOut, missing) || strings.Contains(errOut, "--help") {
		t.Errorf("status %d, errors %q", status, errOut)
	}
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if status, out, _ := runLine(t, "completion", shell); status != exitDone || !strings.Contains(out, "bootlet") {
			t.Errorf("%s: status %d", shell, status)
		}
	}
	completions := map[string]string{"sta": "start\nstatus\n", "int": "", "status -o ": "text\njson\nyaml\n", "up --dry": "--dry-run\n"}
	for line, want := range completions {
		_, out, _ := runLine(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
		if got, _, _ := strings.Cut(out, ":"); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}

func TestEachFormatSaysTheSame(t *testing.T) {
	_, text, _ := runLine(t, "version")
	_, asJSON, _ := runLine(t, "version", "-o", "json")
	_, asYAML, _ := runLine(t, "version", "-o", "yaml")
	var fromJSON, fromYAML versionInfo
	if json.Unmarshal([]byte(asJSON), &fromJSON) != nil || yaml.UnmarshalStrict([]byte(asYAML), &fromYAML) != nil ||
		fromJSON != fromYAML || fromJSON.DefaultKubernetes == "" || !strings.Contains(text, fromJSON.DefaultKubernetes) {
		t.Errorf("got\n%s%s%s", text, asJSON, asYAML)
	}
}
