package preflight

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Report is everything that the checks found.
type Report struct {
	Facts    Facts     `json:"facts"`
	Findings []Finding `json:"findings"`
}

// Facts are what a node's settings take from its host.
type Facts struct {
	// RuntimeSocket is a path.
	RuntimeSocket string `json:"runtimeSocket"`
	// CgroupDriver is "systemd" or "cgroupfs", as the runtime has it.
	CgroupDriver string `json:"cgroupDriver"`
	CgroupV1     bool   `json:"cgroupV1"`
	// ResolvConf is the file that lists resolvers which pods can reach.
	ResolvConf string `json:"resolvConf"`
	// NoUpstream says that ResolvConf lists none, so that CoreDNS has nobody to ask.
	NoUpstream bool `json:"noUpstream"`
	// CNIBinDir is where the runtime looks for CNI plugins.
	CNIBinDir string `json:"cniBinDir"`
	// Proxy holds the proxy variables as NAME=value. They may hold passwords, and are never printed.
	Proxy []string `json:"-"`
}

// Level says how much a finding matters.
type Level string

// Only a Failure keeps a cluster from starting.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is one thing that a check saw.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func (f Finding) String() string {
	if f.Fix == "" {
		return f.Check + ": " + f.Message
	}
	return f.Check + ": " + f.Message + "\n  " + f.Fix
}

// Err holds every failure with its fix, or is nil.
func (r Report) Err() error {
	failures := r.at(Failure)
	if len(failures) == 0 {
		return nil
	}
	return errors.New("this host cannot run the cluster yet\n" + strings.Join(failures, "\n"))
}

// Warnings lists what may cause trouble later, each with its fix.
func (r Report) Warnings() []string { return r.at(Warning) }

func (r Report) at(level Level) []string {
	var texts []string
	for _, finding := range r.Findings {
		if finding.Level == level {
			texts = append(texts, finding.String())
		}
	}
	return texts
}

// WriteText prints one line for each finding, and its fix below it.
func (r Report) WriteText(out io.Writer) error {
	marks := map[Level]string{OK: "✓", Warning: "!", Failure: "✗"}
	var text strings.Builder
	for _, finding := range r.Findings {
		fmt.Fprintf(&text, "%s %-10s %s\n", marks[finding.Level], finding.Check, finding.Message)
		if finding.Fix != "" {
			fmt.Fprintf(&text, "%13s%s\n", "", finding.Fix)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// findings collects what one check sees.
type findings struct {
	check string
	list  []Finding
}

func (f *findings) add(level Level, message, fix string) {
	if finding := (Finding{f.check, level, message, fix}); !slices.Contains(f.list, finding) {
		f.list = append(f.list, finding)
	}
}

func (f *findings) warn(message, fix string) { f.add(Warning, message, fix) }
func (f *findings) fail(message, fix string) { f.add(Failure, message, fix) }

// otherwise says what is well, if the check has found nothing else.
func (f *findings) otherwise(message string) {
	if len(f.list) == 0 {
		f.add(OK, message, "")
	}
}
