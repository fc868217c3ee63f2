package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

// Warning is one kind of trouble to come, on however many nodes.
type Warning struct {
	// Code names the kind. Detail is of the most pressing case.
	Code, Problem, Detail, Fix string
}

// Warnings has at most one of each kind.
func Warnings(nodes []Node, facts Facts) []Warning {
	leaves := Warning{Code: "certificates-due", Problem: "certificates are due for renewal", Fix: "run 'bootlet certs renew'"}
	authorities := Warning{Code: "authority-due", Problem: "a certificate authority nears its end", Fix: "run 'bootlet certs rotate-ca'"}
	if facts.Adopted() {
		leaves.Fix = "they are kubeadm's; see 'kubeadm certs check-expiration' and 'kubeadm certs renew'"
		authorities.Fix = "it is kubeadm's, and has to be replaced by hand; see 'kubeadm certs check-expiration'"
	}
	return slices.Concat(
		missingNodeRestriction(facts),
		lateCertificates(authorities, true, nodes, facts.Now),
		lateCertificates(leaves, false, nodes, facts.Now),
		backupWarnings(nodes, facts.Now),
		untestedLeaders(facts),
	)
}

// lateCertificates leaves out the expired ones, which are problems.
func lateCertificates(w Warning, authority bool, nodes []Node, now time.Time) []Warning {
	var where []string
	var first time.Time
	for _, n := range nodes {
		for _, c := range n.Certificates {
			isLate := !c.WarnAfter.IsZero() && now.After(c.WarnAfter) && !now.After(c.NotAfter)
			if c.Authority != authority || !isLate || superseded(c, n.Certificates) {
				continue
			}
			where = append(where, n.Name)
			if first.IsZero() || c.NotAfter.Before(first) {
				first = c.NotAfter
				w.Detail = fmt.Sprintf("%s on %s expires at %s, in %s", c.Path, n.Name, stamp(first), duration.HumanDuration(first.Sub(now)))
			}
		}
	}
	return w.on(slices.Compact(where))
}

func backupWarnings(nodes []Node, now time.Time) []Warning {
	const saveNow = ", and make one now with 'bootlet backup save FILE'"
	failing := Warning{Code: "backups-failing", Problem: "scheduled backups fail", Fix: "mend the cause" + saveNow}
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
				overdue.Detail = fmt.Sprintf("the last on %s: %s", n.Name, lastBackup(*b, now))
			}
		}
	}
	return append(failing.on(fail), overdue.on(late)...)
}

func (w Warning) on(nodes []string) []Warning {
	if len(nodes) == 0 {
		return nil
	}
	w.Problem += " on " + Some(nodes)
	return []Warning{w}
}

// Some names the first few of a list, and counts the rest.
func Some(all []string) string {
	const few = 3
	if len(all) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:few], ", "), len(all)-few)
	}
	return strings.Join(all, ", ")
}

func lastBackup(b report.Backups, now time.Time) string {
	if b.Last.IsZero() {
		return "none yet"
	}
	return duration.HumanDuration(max(0, now.Sub(b.Last))) + " ago"
}
