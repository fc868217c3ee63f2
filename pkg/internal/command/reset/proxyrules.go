package reset

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const rulesTimeout = 30 * time.Second

// removeProxyRules removes what kube-proxy made in its iptables and nftables modes.
func removeProxyRules(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	var errs []error
	for _, tool := range []string{"iptables", "ip6tables"} {
		// Where rules cannot be listed, the host lacks the tool or the family.
		saved, _ := runTool(ctx, "", tool+"-save")
		if script := removalScript(saved); script != "" {
			_, err := runTool(ctx, script, tool+"-restore", "--noflush", "--wait")
			errs = append(errs, err)
		}
	}
	tables, _ := runTool(ctx, "", "nft", "list", "tables")
	for _, family := range []string{"ip", "ip6"} {
		if strings.Contains(tables, "table "+family+" kube-proxy\n") {
			_, err := runTool(ctx, "", "nft", "delete", "table", family, "kube-proxy")
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// removalScript turns what iptables-save prints into a script that removes
// the KUBE- chains and the jumps to them, and touches no other rule.
func removalScript(saved string) string {
	jump := regexp.MustCompile(` -[jg] KUBE-\S+$`)
	var script strings.Builder
	var table string
	var flushes, unlinks, deletes []string
	for line := range strings.SplitSeq(saved, "\n") {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "*"):
			table, flushes, unlinks, deletes = line, nil, nil, nil
		case strings.HasPrefix(line, ":KUBE-"):
			chain, _, _ := strings.Cut(line[1:], " ")
			flushes = append(flushes, ":"+chain+" - [0:0]")
			deletes = append(deletes, "-X "+chain)
		case strings.HasPrefix(line, "-A ") && !strings.HasPrefix(line, "-A KUBE-") && jump.MatchString(line):
			unlinks = append(unlinks, "-D"+line[2:])
		case line == "COMMIT" && len(flushes) > 0:
			script.WriteString(table + "\n" + strings.Join(slices.Concat(flushes, unlinks, deletes), "\n") + "\nCOMMIT\n")
		}
	}
	return script.String()
}

// runTool runs one of the host's programs with input on its standard input, and returns its output.
func runTool(ctx context.Context, input, name string, args ...string) (string, error) {
	path, err := host.FindProgram(name)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdin = strings.NewReader(input)
	return linux.Run(cmd)
}
