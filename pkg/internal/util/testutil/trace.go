package testutil

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Trace replays a text file of events against a state machine, and records what the machine decides.
// A line that begins with # is a comment, an indented line is output, and any other is an event.
type Trace struct {
	t        *testing.T
	handlers map[*regexp.Regexp]func(args []string)
	shown    map[string]string
	lines    []string
	// position is the file and line of the present event, and elapsed the time that has passed within it.
	position, elapsed string
}

// RunTraces replays each file of testdata/traces against a machine that setup makes, and compares the output as Golden does.
func RunTraces(t *testing.T, setup func(*Trace)) {
	paths := Must(filepath.Glob("testdata/traces/*.txt"))
	if len(paths) == 0 {
		t.Fatal("testdata/traces has no traces")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			trace := &Trace{t: t, handlers: map[*regexp.Regexp]func([]string){}, shown: map[string]string{}}
			setup(trace)
			trace.replay(path)
		})
	}
}

// replay handles each event of a trace file, and compares the output with the file's.
func (tr *Trace) replay(path string) {
	lines := strings.Split(string(Must(os.ReadFile(path))), "\n")
	for i, line := range lines {
		switch {
		case line == "" || strings.HasPrefix(line, "#"):
			tr.lines = append(tr.lines, line)
		case !strings.HasPrefix(line, "  "):
			tr.position = fmt.Sprintf("%s:%d: %s", path, i+1, line)
			tr.lines = append(tr.lines, line)
			tr.handle(line)
		}
	}
	Golden(tr.t, path, strings.Join(tr.lines, "\n"))
	for i := range min(len(lines), len(tr.lines)) {
		if tr.t.Failed() && lines[i] != tr.lines[i] {
			tr.t.Fatalf("%s:%d is the first line that differs\n got: %s\nwant: %s", path, i+1, tr.lines[i], lines[i])
		}
	}
}

// handle calls the one handler whose pattern matches event.
func (tr *Trace) handle(event string) {
	matches, before := 0, len(tr.lines)
	for pattern, handler := range tr.handlers {
		if args := pattern.FindStringSubmatch(event); args != nil {
			matches++
			handler(args[1:])
		}
	}
	tr.Require(matches == 1, "it must match one known event, and matches %d", matches)
	if len(tr.lines) == before {
		tr.Printf("no change")
	}
}

// On registers the handler for events that match the whole of a regular expression. Its groups are the handler's arguments.
func (tr *Trace) On(pattern string, handler func(args []string)) {
	tr.handlers[regexp.MustCompile("^(?:"+pattern+")$")] = handler
}

// OnTime handles events such as "1m30s pass". It calls tick once for each second, and prefixes output with the elapsed time.
func (tr *Trace) OnTime(tick func(time.Duration)) {
	tr.On(`((?:\d+m)?\d+[ms]) pass(?:es)?`, func(args []string) {
		for elapsed := time.Second; elapsed <= Must(time.ParseDuration(args[0])); elapsed += time.Second {
			tr.elapsed = fmt.Sprintf("after %s, ", elapsed)
			tick(time.Second)
		}
		tr.elapsed = ""
	})
}

// Printf records a decision.
func (tr *Trace) Printf(format string, args ...any) {
	tr.lines = append(tr.lines, "  "+tr.elapsed+fmt.Sprintf(format, args...))
}

// State records a value if it has changed. Until it is first recorded, it counts as "none".
func (tr *Trace) State(name, value string) {
	if last, shown := tr.shown[name]; shown && value != last || !shown && value != "none" {
		tr.shown[name] = value
		tr.Printf("%s: %s", name, value)
	}
}

// Require ends the test, with the position of the present event, unless possible is true.
func (tr *Trace) Require(possible bool, format string, args ...any) {
	if !possible {
		tr.t.Fatalf("%s: %s", tr.position, fmt.Sprintf(format, args...))
	}
}
