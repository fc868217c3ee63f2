package linux

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// tailSize is how much of its output a Tail keeps.
const tailSize = 4 << 10

// Run runs cmd and returns its standard output. An error names the program, and ends with its last line of standard error.
func Run(cmd *exec.Cmd) (string, error) {
	var stderr Tail
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %s (%w)", filepath.Base(cmd.Path), stderr.LastLine(), err)
	}
	return string(out), nil
}

// Tail is a writer that keeps the end of a program's output.
type Tail struct{ end []byte }

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.end = append(t.end, p...)
	t.end = slices.Delete(t.end, 0, max(0, len(t.end)-tailSize))
	return len(p), nil
}

// LastLine returns the last line that is not empty.
func (t *Tail) LastLine() string {
	text := bytes.TrimSpace(t.end)
	return strings.ToValidUTF8(string(text[bytes.LastIndexByte(text, '\n')+1:]), "")
}
