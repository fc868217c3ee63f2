package diagnose

import (
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// part is a set of things whose failure a finding explains.
type part uint16

// The first six are this node's, and the rest the cluster's.
const (
	partServices part = 1 << iota // the runtime and the units keep running
	partKubelet
	partAgent
	partFiles // what should be on the disk is there
	partEtcd
	partAPI
	partLeaders
	partController
	partAdmission  // webhooks and policies admit what they should
	partPods       // the DaemonSets' pods are ready
	partEverything = partPods<<1 - 1
)

const (
	maxEvidenceLines = 6
	maxLineLength    = 400
)

// examination runs checks from the deepest cause up. Each passes over what the earlier ones explain.
type examination struct {
	Facts
	status   status.Cluster
	broken   part
	findings []Finding
	redact   redactor
}

// Examine finds something wrong whenever `bootlet status` does.
func Examine(facts Facts) Report {
	e := &examination{Facts: facts, status: status.Judge(facts.Cluster), findings: []Finding{}}
	var checks []func()
	if e.Host != nil {
		checks = []func(){
			e.checkDisks, e.checkRuntime, e.checkClock, e.checkSetup, e.checkAddress, e.checkKeys, e.checkExpiry, e.checkUnits,
			e.checkEtcdFiles, e.checkEtcd, e.checkServers,
		}
	}
	checks = append(checks,
		e.checkAccess, e.checkDaemonSets, e.checkLeaders, e.checkNodes, e.checkAdmission, e.checkController, e.checkKubelets,
		e.checkCheckpoints, e.checkOperations, e.checkRequests, e.checkStatus, e.checkWarnings)
	for _, check := range checks {
		if e.broken != partEverything {
			check()
		}
	}
	return Report{Healthy: len(e.findings) == 0, Findings: e.findings, Unchecked: e.tidy(facts.Unchecked)}
}

func (e *examination) explained(by part) bool { return e.broken&by != 0 }

// found adds a finding, which explains the failure of breaks.
func (e *examination) found(breaks part, code, problem, fix string, evidence ...string) {
	evidence = slices.DeleteFunc(slices.Clone(evidence), func(line string) bool { return line == "" })
	if more := len(evidence) - maxEvidenceLines + 1; more > 1 {
		evidence = append(evidence[:maxEvidenceLines-1], fmt.Sprintf("and %d more", more))
	}
	e.broken |= breaks
	e.findings = append(e.findings, Finding{Code: code, Problem: ui.SafeLine(problem), Evidence: e.tidy(evidence), Fix: ui.SafeLine(fix)})
}

// tidy makes lines from logs and from other nodes fit to print.
func (e *examination) tidy(lines []string) []string {
	tidied := []string{}
	for _, line := range lines {
		runes := []rune(ui.SafeLine(e.redact.text(line)))
		if len(runes) > maxLineLength {
			runes = append(runes[:maxLineLength], '…')
		}
		tidied = append(tidied, string(runes))
	}
	return tidied
}

// checkStatus gives what no other check has a cause for.
func (e *examination) checkStatus() {
	if len(e.findings) == 0 && !e.status.Healthy {
		e.found(0, "unsettled", "the cluster has not settled",
			"wait for it with 'bootlet status --wait'; if it stays so, see 'bootlet kubelet status' and 'kubectl -n kube-system get pods'",
			status.Messages(e.status.Problems)...)
	}
}

func (e *examination) checkWarnings() {
	for _, w := range status.Warnings(e.status.Nodes, e.Cluster) {
		if w.Code != status.UntestedLeaders || !e.explained(partAdmission) {
			e.found(0, w.Code, w.Problem, w.Fix, w.Detail)
		}
	}
}
