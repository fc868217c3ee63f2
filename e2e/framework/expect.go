//go:build e2e

package framework

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Must stops the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ExpectOutput runs a script that must succeed and print want.
func (n *Node) ExpectOutput(t *testing.T, script, want string) {
	t.Helper()
	if got := n.Sh(t, script); got != want {
		t.Errorf("`%s` prints %q, not %q", script, got, want)
	}
}

// ExpectFailure runs a script that must exit 1 and print each of the texts.
func (n *Node) ExpectFailure(t *testing.T, script string, texts ...string) {
	t.Helper()
	r := n.Run(t, script)
	if r.ExitCode != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Output(), text) }) {
		t.Errorf("want status 1 and %q from %s", texts, r)
	}
}

// ExpectRefusal is ExpectFailure for a command that must also leave the host blank.
func (n *Node) ExpectRefusal(t *testing.T, script string, texts ...string) {
	t.Helper()
	n.ExpectFailure(t, script, texts...)
	n.ExpectOutput(t, ListInstalledFiles, "")
}

// ForbidChange runs a script now and again when the test ends, and fails the test if the output differs.
func (n *Node) ForbidChange(t *testing.T, script string) {
	t.Helper()
	before := n.Sh(t, script)
	t.Cleanup(func() {
		if after, err := n.Try(t, script); !t.Failed() && (err != nil || after != before) {
			t.Errorf("`%s` printed\n%s\nand now prints (%v)\n%s", script, before, err, after)
		}
	})
}

// ForbidRestarts fails the test unless the same containers run when it ends. It ignores the containers of the kubelet pod and the
// probe pod, and those whose names begin with one of except.
func (n *Node) ForbidRestarts(t *testing.T, except ...string) {
	t.Helper()
	except = append(except, "kubelet", "probe")
	before := n.containers(t, except...)
	t.Cleanup(func() {
		if after := n.containers(t, except...); !t.Failed() && !slices.Equal(before, after) {
			t.Errorf("containers were restarted:\nbefore %v\nafter  %v", before, after)
		}
	})
}

// containers lists the running containers, without those whose names begin with one of except.
func (n *Node) containers(t *testing.T, except ...string) []string {
	t.Helper()
	var list struct {
		Containers []struct {
			ID       string
			Metadata struct{ Name string }
		}
	}
	Must(t, json.Unmarshal([]byte(n.Sh(t, "crictl ps -o json")), &list))
	var running []string
	for _, c := range list.Containers {
		if !slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(c.Metadata.Name, prefix) }) {
			running = append(running, fmt.Sprintf("%s/%.12s", c.Metadata.Name, c.ID))
		}
	}
	slices.Sort(running)
	return running
}
