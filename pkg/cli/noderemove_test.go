package cli

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestNodeRemoveChecksItsArgumentsFirst(t *testing.T) {
	for line, wrong := range map[string]bool{"Worker_1": true, "node/w": true, "w --timeout=0s": true, "w.example": false, "fd00::1": false} {
		cmd := newNodeRemove()
		cmd.SetArgs(append(strings.Fields(line), "--kubeconfig", filepath.Join(t.TempDir(), "missing")))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); err == nil || errors.As(err, new(usageError)) != wrong {
			t.Errorf("%s: %v", line, err)
		}
	}
}
