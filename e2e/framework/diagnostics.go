//go:build e2e

package framework

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// saveDiagnostics writes the node's status, journals and pod logs to a file in bin/e2e.
func (n *Node) saveDiagnostics(t *testing.T) {
	t.Helper()
	var report strings.Builder
	if !n.On() {
		fmt.Fprintf(&report, "The node was off, and is booted for its logs. Error: %v\n\n", n.Node.Boot(context.WithoutCancel(t.Context())))
	}
	for _, script := range []string{
		"bootlet status",
		"kubectl --request-timeout=5s get nodes,daemonsets,pods -A -o wide",
		"bootlet kubelet status; cat /var/lib/bootlet/rollout.json /run/bootlet/seat/state.json",
		"crictl ps -a",
		"ps -eo pid,ppid,stat,etime,args --forest | cut -c-200",
		"ls -lA /etc/kubernetes/manifests; df -h /; systemctl --failed",
		"kubectl --request-timeout=5s get events -A --sort-by=.lastTimestamp | tail -100",
		"journalctl -o short-precise -n 1000 -u 'bootlet*'",
		"journalctl -o short-precise -n 2000 -u kubelet",
		"journalctl -o short-precise -n 200 -u containerd",
		"tail -n 40 /var/log/pods/*/*/*.log",
	} {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 20*time.Second)
		r := n.Exec(ctx, "", script)
		cancel()
		if r.ExitCode < 0 {
			r.Stderr = r.Err.Error()
		}
		fmt.Fprintf(&report, "===== %s\n\n", r)
	}
	name := strings.ReplaceAll(t.Name(), "/", ".") + "." + n.Name + ".log"
	path, err := filepath.Abs(filepath.Join(BinDir, "e2e", name))
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = os.WriteFile(path, []byte(report.String()), 0o600)
	}
	if err != nil {
		t.Errorf("saving diagnostics: %v", err)
		return
	}
	t.Logf("diagnostics: %s", path)
}
