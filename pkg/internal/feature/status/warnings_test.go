package status

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func TestCertificatesBackupsAndAddresses(t *testing.T) {
	now := time.Now()
	in := func(hours time.Duration) time.Time { return now.Add(hours * time.Hour) }
	leaf := func(warn, end time.Duration) report.Certificate {
		return report.Certificate{Path: "/leaf.crt", WarnAfter: in(warn), NotAfter: in(end)}
	}
	ca := func(warn, end time.Duration) report.Certificate {
		return report.Certificate{Path: "/ca.crt", Authority: true, WarnAfter: in(warn), NotAfter: in(end)}
	}
	holds := func(certificates ...report.Certificate) report.Node { return report.Node{Certificates: certificates} }
	for name, c := range map[string]struct {
		local            LocalNode
		problem, warning string
	}{
		"in good time":       {local: LocalNode{Report: holds(leaf(1, 2), ca(1, 2))}},
		"a late leaf":        {local: LocalNode{Report: holds(leaf(-1, 9), leaf(-1, 5))}, warning: "in 5h: run 'bootlet certs renew'"},
		"a late authority":   {local: LocalNode{Report: holds(ca(-1, 5))}, warning: "run 'bootlet certs rotate-ca'"},
		"during a rotation":  {local: LocalNode{Report: holds(ca(-2, -1), ca(-1, 1), ca(5, 9))}},
		"kubeadm's, late":    {local: LocalNode{Adopted: true, Report: holds(leaf(-1, 5))}, warning: "kubeadm certs renew"},
		"kubeadm's, expired": {local: LocalNode{Adopted: true, HoldsCA: true, Report: holds(leaf(-2, -1))}, problem: "kubeadm certs renew all"},
		"several expired": {
			local:   LocalNode{HoldsCA: true, CertificateExpiry: in(-1), Report: holds(leaf(-3, -2), ca(-2, -1))},
			problem: "/leaf.crt expired at " + ui.Time(in(-2)) + ", and 2 more since: run 'bootlet certs renew --local'",
		},
		"a worker's expired": {local: LocalNode{CertificateExpiry: in(-1)}, problem: ExpiredClientCertMessage("cp", in(-1))},
		"renewed since the report": {
			local: LocalNode{CertificateExpiry: in(9), Report: holds(report.Certificate{Path: nodestate.KubeletClientCert, NotAfter: in(-1)})},
		},
		"a fresh backup": {local: LocalNode{Report: report.Node{Backups: &report.Backups{Last: in(-1), OverdueAfter: in(1)}}}},
		"a late backup": {
			local:   LocalNode{Report: report.Node{Backups: &report.Backups{Last: in(-5), OverdueAfter: in(-1)}}},
			warning: "overdue on cp; the last on cp: 5h ago",
		},
		"a failed backup": {
			local:   LocalNode{Report: report.Node{Backups: &report.Backups{OverdueAfter: in(-1), Problem: "no\nroom"}}},
			warning: "cp says: no room",
		},
		"moved": {
			local:   LocalNode{Addresses: []string{"10.0.0.1"}, MovedTo: []string{"10.0.0.2"}},
			problem: "this node's address has changed from 10.0.0.1 to 10.0.0.2: run 'bootlet recover'",
		},
	} {
		facts := healthy(t)
		c.local.Name, c.local.AgentRuns = "cp", true
		c.local.Report.Kubelet, c.local.Report.Checkpoints = facts.Local.Report.Kubelet, facts.Local.Report.Checkpoints
		facts.Now, facts.Local = now, &c.local
		if c.local.Adopted {
			facts.Nodes[0].Labels[names.AdoptedLabel] = "true"
		}
		got := Evaluate(*facts)
		if !onlyOne(Messages(got.Problems), c.problem) || !onlyOne(got.Warnings, c.warning) || got.Healthy != (c.problem == "") {
			t.Errorf("%s: got healthy %t, problems %q and warnings %q", name, got.Healthy, Messages(got.Problems), got.Warnings)
		}
	}
}

func onlyOne(lines []string, text string) bool {
	return text == "" && len(lines) == 0 || text != "" && len(lines) == 1 && strings.Contains(lines[0], text)
}

func TestAHundredNodesShareOneWarning(t *testing.T) {
	facts := healthy(t)
	own := facts.Local.Report
	own.Backups = &report.Backups{Directory: "/backups", Last: facts.Now.Add(-5 * time.Hour), OverdueAfter: facts.Now.Add(time.Hour)}
	for i := range 10 {
		own.Certificates = append(own.Certificates, report.Certificate{
			Path: fmt.Sprint(i), WarnAfter: facts.Now.Add(-time.Hour), NotAfter: facts.Now.Add(time.Hour),
		})
	}
	annotation, err := json.Marshal(own)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		object := facts.Nodes[0].DeepCopy()
		object.Name, object.Annotations[names.StatusAnnotation] = fmt.Sprint("n", i), string(annotation)
		facts.Nodes = append(facts.Nodes, *object)
	}
	var text strings.Builder
	if err := Evaluate(*facts).WriteText(&text); err != nil || strings.Count(text.String(), "warning:") != 1 {
		t.Fatalf("got %v and\n%s", err, &text)
	}
	for _, want := range []string{"warning: certificates are due for renewal on n0, n1, n2 and 97 more;", "n99   5h ago       /backups"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in\n%s", want, &text)
		}
	}
}
