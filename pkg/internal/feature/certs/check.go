package certs

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// The states of a certificate.
const (
	stateOK      = "ok"
	stateLate    = "late"
	stateExpired = "expired"
)

// Survey is the answer of `bootlet certs check`.
type Survey struct {
	Nodes    []NodeSurvey `json:"nodes"`
	Problems []string     `json:"problems,omitempty"`
	now      time.Time
}

// NodeSurvey is one node's part of it.
type NodeSurvey struct {
	Name         string   `json:"name"`
	Certificates []Judged `json:"certificates"`
}

// Judged is a certificate with its state: ok, late or expired.
type Judged struct {
	report.Certificate
	State string `json:"state"`
}

// Reports reads what each Node says of its certificates, by its name.
func Reports(nodes []corev1.Node) map[string][]report.Certificate {
	reports := map[string][]report.Certificate{}
	for _, object := range nodes {
		reports[object.Name] = report.Of(&object).Certificates
	}
	return reports
}

// Judge finds what is expired, late or unknown.
func Judge(reports map[string][]report.Certificate, now time.Time) Survey {
	s := Survey{Nodes: []NodeSurvey{}, now: now}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		entry := NodeSurvey{Name: name, Certificates: []Judged{}}
		counts := map[string]int{}
		advice := "run 'bootlet certs renew --local' there"
		for _, c := range reports[name] {
			state := stateOK
			if now.After(c.NotAfter) {
				state = stateExpired
			} else if now.After(c.WarnAfter) {
				state = stateLate
			}
			counts[state]++
			if c.Authority && state != stateOK {
				advice = "an authority is among them, which 'bootlet certs rotate-ca' replaces"
			}
			entry.Certificates = append(entry.Certificates, Judged{c, state})
		}
		if len(reports[name]) == 0 {
			s.Problems = append(s.Problems, fmt.Sprintf("node %s has reported no certificates: see 'journalctl -u bootlet' there", name))
		} else if counts[stateOK] < len(reports[name]) {
			problem := fmt.Sprintf("node %s has %d expired and %d late: %s", name, counts[stateExpired], counts[stateLate], advice)
			s.Problems = append(s.Problems, problem)
		}
		s.Nodes = append(s.Nodes, entry)
	}
	return s
}

// Err is nil unless there are Problems.
func (s Survey) Err() error {
	if len(s.Problems) == 0 {
		return nil
	}
	return errors.New("some certificates need attention\n" + strings.Join(s.Problems, "\n"))
}

// WriteText prints one line for each certificate.
func (s Survey) WriteText(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NODE\tCERTIFICATE\tKIND\tEXPIRES\tLEFT\tSTATE")
	for _, n := range s.Nodes {
		for _, c := range n.Certificates {
			kind, left := "leaf", "-"
			if c.Authority {
				kind = "authority"
			}
			if c.State != stateExpired {
				left = duration.HumanDuration(c.NotAfter.Sub(s.now))
			}
			path := ui.SafeName(c.Path) // a node can report any text
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", n.Name, path, kind, c.NotAfter.UTC().Format(time.RFC3339), left, c.State)
		}
	}
	return table.Flush()
}
