package runner

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAnUndrainedLogHoldsUpNeitherTheKubeletNorTheOtherLog(t *testing.T) {
	// In a bubble, a write that blocks is a deadlock and fails at once.
	synctest.Test(t, func(t *testing.T) {
		undrained, stuck := io.Pipe()
		var got, want strings.Builder
		o := newOutput(stuck, &got)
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

func TestLastWords(t *testing.T) {
	for want, chunks := range map[string][]string{
		"":                                     nil,
		"unknown flag: --x":                    {"starting\nunknown fl", "ag: --x\n", "\n"},
		strings.Repeat("é", lastWordsSize/2-1): {strings.Repeat("é", lastWordsSize), "\n"},
	} {
		var passed strings.Builder
		words := &lastWords{next: &passed}
		for _, chunk := range chunks {
			if _, err := io.WriteString(words, chunk); err != nil {
				t.Fatal(err)
			}
		}
		if words.String() != want || passed.String() != strings.Join(chunks, "") {
			t.Errorf("kept %q and passed on %q, want %q", words, &passed, want)
		}
	}
}
