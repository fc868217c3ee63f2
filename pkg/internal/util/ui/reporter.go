package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// plainNoteEvery keeps a log readable when notes come in a stream.
const plainNoteEvery = 5 * time.Second

// Reporter runs steps one after another.
type Reporter struct {
	out      io.Writer
	terminal *os.File
	verbose  bool
}

// NewReporter reports to out.
func NewReporter(out io.Writer) *Reporter {
	r := &Reporter{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		r.terminal = file
	}
	return r
}

// Verbose makes the reporter show notes as they come, or not, and returns it.
func (r *Reporter) Verbose(verbose bool) *Reporter {
	r.verbose = verbose
	return r
}

// Step is a running step. Its methods may be called from any goroutine.
type Step struct {
	reporter *Reporter
	name     string
	began    time.Time

	mu sync.Mutex
	// activity is what to show beside the name, and shown what was last printed of it. note is the last reason to wait.
	activity, shown, note string
}

// Step runs one step and reports how it ended. The error is the caller's to print.
func (r *Reporter) Step(name string, run func(*Step) error) error {
	step := &Step{reporter: r, name: name, began: time.Now()}
	interval := 100 * time.Millisecond
	if r.terminal == nil {
		interval = plainNoteEvery
		step.line("• " + name)
	}
	result := make(chan error, 1)
	go func() { result <- run(step) }()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-ticker.C:
			step.draw(frame)
		case err := <-result:
			mark := "✓"
			if err != nil {
				mark = "✗"
			}
			step.line(fmt.Sprintf("%s %s (%.1fs)", mark, name, time.Since(step.began).Seconds()))
			if err != nil {
				step.printNote(err)
			}
			return err
		}
	}
}

// Show says what the step is doing, or what a person must do for it. It replaces the text before it.
func (s *Step) Show(activity string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity = FirstLine(activity)
}

// Note says why the step is waiting. Such reasons are errors that a good run meets too, so they are shown only by a
// verbose reporter, and the last one when the step fails.
func (s *Step) Note(note string) {
	if s.reporter.verbose {
		s.Show(note)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note = FirstLine(note)
}

// printNote prints the last note, unless the step's error has it.
func (s *Step) printNote(failure error) {
	s.mu.Lock()
	note := s.note
	s.mu.Unlock()
	if !strings.Contains(failure.Error(), note) {
		s.line(fmt.Sprintf("  last reason to wait: %.300s", note))
	}
}

// Warn prints a line that stays.
func (s *Step) Warn(warning string) { s.line("! " + strings.ReplaceAll(warning, "\n", "\n  ")) }

func (s *Step) line(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reporter.terminal != nil {
		text = "\r\x1b[K" + text
	}
	_, _ = fmt.Fprintln(s.reporter.out, text)
}

func (s *Step) draw(frame int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reporter.terminal == nil {
		if s.activity != s.shown && s.activity != "" {
			_, _ = fmt.Fprintf(s.reporter.out, "  %.160s\n", s.activity)
			s.shown = s.activity
		}
		return
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	text := []rune(fmt.Sprintf("%c %s (%.0fs) %s", spinner[frame%len(spinner)], s.name, time.Since(s.began).Seconds(), s.activity))
	// A wrapped line could not be drawn over.
	if width, _, err := term.GetSize(int(s.reporter.terminal.Fd())); err == nil && width > 1 && len(text) >= width {
		text = text[:width-1]
	}
	_, _ = fmt.Fprint(s.reporter.out, "\r\x1b[K"+string(text))
}

// SilentStep returns a Step that prints nothing, for a daemon that calls code which it shares with a command.
func SilentStep() *Step { return &Step{reporter: NewReporter(io.Discard)} }
