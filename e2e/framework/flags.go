//go:build e2e

package framework

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/assets"
)

// ExpectNoFlagMissing checks that bootlet's flag tables have every flag in the help of the running programs, so that it would
// refuse none of them.
func (n *Node) ExpectNoFlagMissing(t *testing.T, version string) {
	t.Helper()
	minor := version[:strings.LastIndex(version, ".")]
	known := map[string]bool{}
	for _, table := range []string{"flags.txt", "kubelet-options.txt"} {
		text, err := assets.Read(table)
		Must(t, err)
		for line := range strings.Lines(string(text)) {
			switch columns := strings.Fields(line); {
			case strings.HasPrefix(line, "--"):
				known["kubelet "+columns[0]] = strings.Contains(columns[1], minor)
			case table == "flags.txt" && len(columns) == 5 && columns[3] <= minor && minor <= columns[4]:
				known[columns[0]+" --"+columns[1]] = true
			}
		}
	}
	for _, program := range append(ControlPlaneComponents(), "etcd", "kubelet") {
		// The process is named exe, so it is not counted as a second kubelet.
		help := n.Run(t, "/proc/$(pgrep -xo "+program[:min(len(program), 15)]+")/exe --help").Output()
		flags := regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?(--[a-z][\w-]*)`).FindAllStringSubmatch(help, -1)
		for _, flag := range flags {
			if !known[program+" "+flag[1]] && flag[1] != "--help" && flag[1] != "--version" {
				t.Errorf("the table lacks %s of %s %s", flag[1], program, version)
			}
		}
		if len(flags) < 30 {
			t.Errorf("the help of %s has %d flags: %.300s", program, len(flags), help)
		}
	}
}
