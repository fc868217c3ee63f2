package diagnose

import (
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// part is a bit set of the components of a node and a cluster. Each finding marks the components whose failure it explains.
type part uint16

// The first six parts belong to this node, and the rest to the cluster.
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

// examination holds the state of Examine. Its checks run from root causes to symptoms, and each skips what earlier findings explain.
type examination struct {
	Observations
	status   status.Cluster
	broken   part
	findings []Finding
	redact   redactor
}

// Examine runs every check on the observations. It has a finding whenever `bootlet status` has a problem.
func Examine(observed Observations) Report {
	e := &examination{Observations: observed, status: status.Evaluate(observed.Cluster), findings: []Finding{}}
	var all []func()
	if e.Host != nil {
		all = []func(){
			e.checkDisks, e.checkRuntime, e.checkClock, e.checkSetup, e.checkAddress, e.checkKeys, e.checkExpiry, e.checkUnits,
			e.checkEtcdFiles, e.checkEtcd, e.checkAPIServers,
		}
	}
	all = append(all,
		e.checkAPIAccess, e.checkDaemonSets, e.checkLeaders, e.checkNodes, e.checkAdmission, e.checkController, e.checkKubelets,
		e.checkCheckpoints, e.checkHealth, e.checkOperations, e.checkCertificateRequests, e.checkStatus, e.checkWarnings)
	for _, check := range all {
		if e.broken != partEverything {
			check()
		}
	}
	return Report{Healthy: len(e.findings) == 0, Findings: e.findings, Unchecked: e.sanitizeLines(observed.Unchecked)}
}

// isExplained reports whether an earlier finding explains the failure of any of these parts.
func (e *examination) isExplained(by part) bool { return e.broken&by != 0 }

// addFinding adds a finding, and marks the parts in breaks as explained by it.
func (e *examination) addFinding(breaks part, code, problem, fix string, evidence ...string) {
	evidence = slices.DeleteFunc(slices.Clone(evidence), func(line string) bool { return line == "" })
	if more := len(evidence) - maxEvidenceLines + 1; more > 1 {
		evidence = append(evidence[:maxEvidenceLines-1], fmt.Sprintf("and %d more", more))
	}
	e.broken |= breaks
	finding := Finding{Code: code, Problem: ui.SafeLine(problem), Evidence: e.sanitizeLines(evidence), Fix: ui.SafeLine(fix)}
	e.findings = append(e.findings, finding)
}

// sanitizeLines removes secrets and control characters from lines, and shortens long ones. They come from logs and other nodes.
func (e *examination) sanitizeLines(lines []string) []string {
	sanitized := []string{}
	for _, line := range lines {
		runes := []rune(ui.SafeLine(e.redact.redactText(line)))
		if len(runes) > maxLineLength {
			runes = append(runes[:maxLineLength], '…')
		}
		sanitized = append(sanitized, string(runes))
	}
	return sanitized
}

// checkStatus reports the problems of `bootlet status`, if no other check has found a cause.
func (e *examination) checkStatus() {
	if len(e.findings) == 0 && !e.status.Healthy {
		e.addFinding(0, "unsettled", "the cluster has not settled",
			"wait for it with 'bootlet status --wait'; if it stays so, see 'bootlet kubelet status' and 'kubectl -n kube-system get pods'",
			status.Messages(e.status.Problems)...)
	}
}

// checkWarnings reports the warnings of `bootlet status`.
func (e *examination) checkWarnings() {
	for _, w := range status.Warnings(e.status.Nodes, e.Cluster) {
		if w.Code != status.UntestedLeaders || !e.isExplained(partAdmission) {
			e.addFinding(0, w.Code, w.Problem, w.Fix, w.Detail)
		}
	}
}
