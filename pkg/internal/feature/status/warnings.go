package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Warning describes a condition that will become a problem, on one or more nodes.
type Warning struct {
	// Code identifies the kind of warning. Detail describes the most urgent case.
	Code, Problem, Detail, Fix string
}

// Warnings returns the cluster's warnings.
func Warnings(nodes []Node, observed Observation) []Warning {
	leaves := Warning{Code: "certificates-due", Problem: "certificates are due for renewal", Fix: "run 'bootlet certs renew'"}
	authorities := Warning{Code: "authority-due", Problem: "a certificate authority expires soon", Fix: "run 'bootlet certs rotate-ca'"}
	if observed.Adopted() {
		leaves.Fix = "they are kubeadm's; see 'kubeadm certs check-expiration' and 'kubeadm certs renew'"
		authorities.Fix = "it is kubeadm's, and has to be replaced by hand; see 'kubeadm certs check-expiration'"
	}
	return slices.Concat(
		missingNodeRestriction(observed),
		lateCertificates(authorities, true, nodes, observed.Now),
		lateCertificates(leaves, false, nodes, observed.Now),
		backupWarnings(nodes, observed.Now),
		uploadWarnings(nodes, observed.Now),
		observed.Unfinished.warnings(),
		untestedLeaders(observed),
		checkWarnings(nodes, observed),
	)
}

// lateCertificates completes w for the CAs, or the leaves, that are late for renewal. It leaves out expired ones, which are problems.
func lateCertificates(w Warning, authority bool, nodes []Node, now time.Time) []Warning {
	var where []string
	var first time.Time
	for _, n := range nodes {
		for _, c := range n.Certificates {
			isLate := !c.WarnAfter.IsZero() && now.After(c.WarnAfter) && !now.After(c.NotAfter)
			if c.Authority != authority || !isLate || isSuperseded(c, n.Certificates) {
				continue
			}
			where = append(where, n.Name)
			if first.IsZero() || c.NotAfter.Before(first) {
				first = c.NotAfter
				w.Detail = fmt.Sprintf("%s on %s expires at %s, in %s", c.Path, n.Name, ui.Time(first), duration.HumanDuration(first.Sub(now)))
			}
		}
	}
	return w.forNodes(slices.Compact(where))
}

// backupWarnings warns of scheduled backups that fail or are overdue.
func backupWarnings(nodes []Node, now time.Time) []Warning {
	const saveNow = ", and make one now with 'bootlet backup save FILE'"
	failing := Warning{Code: "backups-failing", Problem: "scheduled backups fail", Fix: "fix the cause" + saveNow}
	overdue := Warning{Code: "backups-overdue", Problem: "a scheduled backup is overdue", Fix: "see 'journalctl -u bootlet' there" + saveNow}
	var fail, late []string
	var oldest time.Time
	for _, n := range nodes {
		switch b := n.Backups; {
		case b == nil:
		case b.Problem != "":
			fail = append(fail, n.Name)
			if len(fail) == 1 {
				failing.Detail = n.Name + " says: " + strings.Join(strings.Fields(b.Problem), " ")
			}
		case !b.OverdueAfter.IsZero() && now.After(b.OverdueAfter):
			late = append(late, n.Name)
			if len(late) == 1 || b.Last.Before(oldest) {
				oldest = b.Last
				overdue.Detail = fmt.Sprintf("the last on %s: %s", n.Name, lastBackupAge(*b, now))
			}
		}
	}
	return append(failing.forNodes(fail), overdue.forNodes(late)...)
}

// uploadWarnings warns of scheduled backups that do not reach their bucket.
func uploadWarnings(nodes []Node, now time.Time) []Warning {
	w := Warning{
		Code: "backups-not-uploaded", Problem: "scheduled backups do not reach their bucket",
		Fix: "fix the cause; until then, the newest backups are only on the nodes",
	}
	var where []string
	for _, n := range nodes {
		if b := n.Backups; b != nil && b.Uploads != nil && b.Uploads.IsFailing(now) {
			if where = append(where, n.Name); len(where) == 1 {
				w.Detail = n.Name + " says: " + ui.SafeLine(cmp.Or(b.Uploads.Problem, "the upload to "+b.Uploads.URL+" is slower than the schedule"))
			}
		}
	}
	return w.forNodes(where)
}

// forNodes returns w with the nodes' names added to its Problem, or nothing if there are no nodes.
func (w Warning) forNodes(nodes []string) []Warning {
	if len(nodes) == 0 {
		return nil
	}
	w.Problem += " on " + ui.ShortList(nodes)
	return []Warning{w}
}

func lastBackupAge(b report.Backups, now time.Time) string {
	if b.Last.IsZero() {
		return "none yet"
	}
	return duration.HumanDuration(max(0, now.Sub(b.Last))) + " ago"
}

const addNodeRestriction = `run: kubectl -n kube-system patch ds kube-apiserver --type json -p '[{"op": "add", ` +
	`"path": "/spec/template/spec/containers/0/command/-", "value": "--enable-admission-plugins=NodeRestriction"}]'`

// missingNodeRestriction warns if the API server's flags neither enable the plugin NodeRestriction nor disable it by name.
func missingNodeRestriction(observed Observation) []Warning {
	set, _ := observed.DaemonSet(names.APIServer)
	containers := set.Spec.Template.Spec.Containers
	if len(containers) == 0 {
		return nil
	}
	flags := cmdline.Flags(slices.Concat(containers[0].Command, containers[0].Args))
	if slices.Contains(append(flags.List("enable-admission-plugins"), flags.List("disable-admission-plugins")...), "NodeRestriction") {
		return nil
	}
	return []Warning{{
		Code:    "node-restriction-off",
		Problem: "the API server runs without the admission plugin NodeRestriction",
		Detail:  "any worker can change other nodes and their pods, and give itself the control plane's role",
		Fix:     addNodeRestriction,
	}}
}

// UntestedLeaders is the code of the warning that the controller cannot test a leader.
const UntestedLeaders = "leaders-untested"

// untestedLeaders warns if the controller cannot create the test objects with which it probes the leaders.
func untestedLeaders(observed Observation) []Warning {
	untested := slices.DeleteFunc(names.ControlPlane(), func(name string) bool { return observed.Untested[name] == "" })
	if len(untested) == 0 {
		return nil
	}
	return []Warning{{
		Code:    UntestedLeaders,
		Problem: "it is unknown whether the leader of " + strings.Join(untested, " or ") + " works",
		Detail:  ui.SafeLine(observed.Untested[untested[0]]),
		Fix:     "fix the webhook or policy that refuses the test object, or make it exclude the namespace " + names.CanaryNamespace,
	}}
}
