package runner

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

func TestAnUndrainedLogHoldsUpNeitherTheKubeletNorTheOtherLog(t *testing.T) {
	// In a bubble, a write that blocks is a deadlock and fails at once.
	synctest.Test(t, func(t *testing.T) {
		undrained, stuck := io.Pipe()
		var got, want strings.Builder
		o := newLogWriter(stuck, &got)
		// A writer may use its buffer again.
		var line []byte
		for i := range 2 * queueLength {
			line = fmt.Appendln(line[:0], i)
			want.Write(line)
			if n, err := o.Write(line); n != len(line) || err != nil {
				t.Errorf("wrote %d: %v", n, err)
			}
			if i%100 == 0 {
				synctest.Wait()
			}
		}
		o.flush()
		synctest.Wait()
		if got.String() != want.String() {
			t.Errorf("the drained log has %d bytes of %d, or others", got.Len(), want.Len())
		}
		_ = undrained.Close()
		for _, queue := range o.queues {
			close(queue)
		}
	})
}

func TestLastLogLine(t *testing.T) {
	for want, chunks := range map[string][]string{
		"":                  nil,
		"unknown flag: --x": {"starting\nunknown fl", "ag: --x\n", "\n"},
		strings.Repeat("é", maxLineSize/2-1) + ".": {strings.Repeat("é", maxLineSize), ".\n"},
	} {
		var log linux.Tail
		for _, chunk := range chunks {
			if _, err := io.WriteString(&log, chunk); err != nil {
				t.Fatal(err)
			}
		}
		if got := lastLogLine(&log); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
