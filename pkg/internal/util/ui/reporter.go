package ui

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// plainActivityInterval is how often a step's activity is printed where there is no terminal, so that a log stays readable.
const plainActivityInterval = 5 * time.Second

// Reporter runs a command's steps one after another, and prints their progress.
type Reporter struct {
	out      io.Writer
	terminal *os.File
	verbose  bool

	mu       sync.Mutex
	warnings []string
}

// NewReporter returns a Reporter that prints to out.
func NewReporter(out io.Writer) *Reporter {
	r := &Reporter{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		r.terminal = file
	}
	return r
}

// Verbose sets whether a step shows why it is waiting, and returns r.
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
	// activity is shown beside the name, and shown is the activity that was last printed. waitReason is the latest one.
	activity, shown, waitReason string
}

// Step runs one step, and prints whether it succeeded and how long it took. The caller prints the error.
func (r *Reporter) Step(name string, run func(*Step) error) error {
	step := &Step{reporter: r, name: name, began: time.Now()}
	interval := 100 * time.Millisecond
	if r.terminal == nil {
		interval = plainActivityInterval
		step.printLine("• " + name)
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
			step.printLine(fmt.Sprintf("%s %s (%.1fs)", mark, name, time.Since(step.began).Seconds()))
			if err != nil {
				step.printWaitReason(err)
			}
			return err
		}
	}
}

// SetActivity sets the text beside the step's name: what it is doing, or what a person must do for it.
func (s *Step) SetActivity(activity string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity = FirstLine(activity)
}

// SetWaitReason records why the step is waiting. A successful run meets such errors too, so only a verbose reporter shows them
// as they come. The last one is printed if the step fails.
func (s *Step) SetWaitReason(note string) {
	if s.reporter.verbose {
		s.SetActivity(note)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitReason = FirstLine(note)
}

// printWaitReason prints the last reason for waiting, unless the step's error contains it.
func (s *Step) printWaitReason(failure error) {
	s.mu.Lock()
	note := s.waitReason
	s.mu.Unlock()
	if !strings.Contains(failure.Error(), note) {
		s.printLine(fmt.Sprintf("  last reason to wait: %.300s", note))
	}
}

// Warn prints a warning on a line of its own, which the spinner does not overwrite.
func (s *Step) Warn(warning string) {
	s.printLine("! " + strings.ReplaceAll(warning, "\n", "\n  "))
	s.reporter.mu.Lock()
	defer s.reporter.mu.Unlock()
	s.reporter.warnings = append(s.reporter.warnings, warning)
}

// Warnings returns the warnings of all steps so far.
func (r *Reporter) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

func (s *Step) printLine(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reporter.terminal != nil {
		text = "\r\x1b[K" + text
	}
	_, _ = fmt.Fprintln(s.reporter.out, text)
}

// draw redraws the spinner's line. Without a terminal, it prints the activity if that has changed.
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
