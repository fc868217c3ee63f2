package runner

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	queueLength  = 1024
	flushTimeout = 500 * time.Millisecond
	maxLineSize  = 600
)

// logWriter copies a log to several destinations and never blocks: it drops chunks when a queue is full. While the
// runtime is down nobody reads a container's stdout, and a kubelet that cannot log hangs.
type logWriter struct {
	queues  []chan []byte
	pending atomic.Int64
}

func newLogWriter(destinations ...io.Writer) *logWriter {
	o := &logWriter{}
	for _, destination := range destinations {
		queue := make(chan []byte, queueLength)
		o.queues = append(o.queues, queue)
		go func() {
			for chunk := range queue {
				_, _ = destination.Write(chunk) // a log has nowhere to report its own loss
				o.pending.Add(-1)
			}
		}()
	}
	return o
}

func (o *logWriter) Write(chunk []byte) (int, error) {
	chunk = slices.Clone(chunk)
	for _, queue := range o.queues {
		o.pending.Add(1)
		select {
		case queue <- chunk:
		default:
			o.pending.Add(-1)
		}
	}
	return len(chunk), nil
}

// flush waits up to flushTimeout for the queued chunks to be written.
func (o *logWriter) flush() {
	for began := time.Now(); o.pending.Load() > 0 && time.Since(began) < flushTimeout; {
		time.Sleep(time.Millisecond)
	}
}

// unitJournal writes lines to the journal of kubelet.service from outside that unit, which root may do.
type unitJournal struct{ partial []byte }

func (j *unitJournal) Write(chunk []byte) (int, error) {
	fields := map[string]string{"OBJECT_SYSTEMD_UNIT": nodestate.KubeletUnit, "SYSLOG_IDENTIFIER": "kubelet"}
	text := slices.Concat(j.partial, chunk)
	j.partial = nil
	for line := range bytes.Lines(text) {
		if !bytes.HasSuffix(line, []byte("\n")) && len(line) < 1<<16 {
			j.partial = line
		} else if err := journal.Send(strings.TrimSuffix(string(line), "\n"), journal.PriInfo, fields); err != nil {
			return 0, err
		}
	}
	return len(chunk), nil
}

// lastLogLine returns the end of a kubelet's last log line. It is short, since it goes into the seat's state and into Events.
func lastLogLine(log *linux.Tail) string {
	line := log.LastLine()
	return strings.ToValidUTF8(line[max(0, len(line)-maxLineSize):], "")
}
