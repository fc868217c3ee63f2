package certs

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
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

// CheckResult is the output of 'bootlet certs check'.
type CheckResult struct {
	Nodes    []NodeResult `json:"nodes"`
	Problems []string     `json:"problems,omitempty"`
	now      time.Time
}

// NodeResult lists the certificates of one node.
type NodeResult struct {
	Name         string             `json:"name"`
	Certificates []CertificateState `json:"certificates"`
}

// CertificateState is a certificate with its state: ok, late or expired.
type CertificateState struct {
	report.Certificate
	State string `json:"state"`
}

// ReportsByNode returns the certificates that each Node's agent has reported, by node name.
func ReportsByNode(nodes []corev1.Node) map[string][]report.Certificate {
	reports := map[string][]report.Certificate{}
	for _, object := range nodes {
		reports[object.Name] = report.FromAnnotation(&object).Certificates
	}
	return reports
}

// Evaluate gives each certificate its state, and lists the nodes that have expired or late certificates, or have reported none.
func Evaluate(reports map[string][]report.Certificate, now time.Time) CheckResult {
	s := CheckResult{Nodes: []NodeResult{}, now: now}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		entry := NodeResult{Name: name, Certificates: []CertificateState{}}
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
			entry.Certificates = append(entry.Certificates, CertificateState{c, state})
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

// Err returns the problems as one error, or nil if there are none.
func (s CheckResult) Err() error {
	if len(s.Problems) == 0 {
		return nil
	}
	return errors.New("some certificates need attention\n" + strings.Join(s.Problems, "\n"))
}

// WriteText prints one line for each certificate.
func (s CheckResult) WriteText(out io.Writer) error {
	table := ui.NewTable(out)
	table.Row("NODE", "CERTIFICATE", "KIND", "EXPIRES", "LEFT", "STATE")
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
			table.Row(n.Name, path, kind, c.NotAfter.UTC().Format(time.RFC3339), left, c.State)
		}
	}
	return table.Flush()
}
