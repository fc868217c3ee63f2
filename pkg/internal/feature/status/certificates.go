package status

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

// Expired is the problem of a node that has been away for longer than its certificate lives.
func Expired(name string, expiry time.Time) string {
	return fmt.Sprintf("its client certificate expired at %s: "+
		"run 'bootlet token create --node %s' on a control-plane node, and what that prints here", stamp(expiry), name)
}

// Renewal is what to do on a node whose certificates have expired.
func Renewal(name string, holdsCA, adopted bool) string {
	switch {
	case adopted && holdsCA:
		return "the certificates are kubeadm's: run 'kubeadm certs renew all' on " + name + ", and restart its control plane"
	case adopted:
		return "the certificates are kubeadm's: give " + name + " a new kubelet.conf from 'kubeadm kubeconfig user'"
	case holdsCA:
		return "run 'bootlet certs renew --local' on " + name
	}
	return fmt.Sprintf("run 'bootlet token create --node %s' on a control-plane node, and what that prints on %s", name, name)
}

// ExpiredCertificates lists those that have ended, the earliest first. An authority that shares
// its file with a living one is only on its way out.
func ExpiredCertificates(certificates []report.Certificate, now time.Time) []report.Certificate {
	expired := slices.DeleteFunc(slices.Clone(certificates), func(c report.Certificate) bool {
		return !now.After(c.NotAfter) || superseded(c, certificates)
	})
	slices.SortStableFunc(expired, func(a, b report.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return expired
}

func superseded(c report.Certificate, all []report.Certificate) bool {
	return c.Authority && slices.ContainsFunc(all, func(other report.Certificate) bool {
		return other.Authority && other.Path == c.Path && other.NotAfter.After(c.NotAfter)
	})
}

// expiredProblem is one line, however many of the node's certificates have ended.
func expiredProblem(n Node, object corev1.Node, facts Facts) string {
	certificates := n.Certificates
	holdsCA := names.IsControlPlane(object.Labels)
	if local := facts.Local; local != nil && local.Name == n.Name {
		holdsCA = local.HoldsCA
		if expiry := local.CertificateExpiry; !expiry.IsZero() {
			if facts.Now.After(expiry) && !holdsCA {
				return Expired(n.Name, expiry)
			}
			// The file is newer than the agent's report of it.
			isClient := func(c report.Certificate) bool { return c.Path == nodestate.KubeletClientCert }
			certificates = slices.DeleteFunc(slices.Clone(certificates), isClient)
			certificates = append(certificates, report.Certificate{Path: nodestate.KubeletClientCert, NotAfter: expiry})
		}
	}
	expired := ExpiredCertificates(certificates, facts.Now)
	if len(expired) == 0 {
		return ""
	}
	problem := fmt.Sprintf("%s expired at %s", expired[0].Path, stamp(expired[0].NotAfter))
	if len(expired) > 1 {
		problem += fmt.Sprintf(", and %d more since", len(expired)-1)
	}
	return problem + ": " + Renewal(n.Name, holdsCA, facts.Adopted())
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
