package status

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// ExpiredClientCertMessage returns the message, with its fix, for a node whose client certificate has expired.
func ExpiredClientCertMessage(name string, expiry time.Time) string {
	return fmt.Sprintf("its client certificate expired at %s: "+
		"run 'bootlet token create --node %s' on a control-plane node, then run the printed command here", ui.Time(expiry), name)
}

// RenewalAdvice returns the advice for renewing a node's expired certificates.
func RenewalAdvice(name string, holdsCA, adopted bool) string {
	switch {
	case adopted && holdsCA:
		return "the certificates are kubeadm's: run 'kubeadm certs renew all' on " + name + ", and restart its control plane"
	case adopted:
		return "the certificates are kubeadm's: give " + name + " a new kubelet.conf from 'kubeadm kubeconfig user'"
	case holdsCA:
		return "run 'bootlet certs renew --local' on " + name
	}
	return fmt.Sprintf("run 'bootlet token create --node %s' on a control-plane node, then run the printed command on %s", name, name)
}

// ExpiredCertificates returns the expired certificates, earliest first. It leaves out an old CA whose bundle also has a later one.
func ExpiredCertificates(certificates []report.Certificate, now time.Time) []report.Certificate {
	expired := slices.DeleteFunc(slices.Clone(certificates), func(c report.Certificate) bool {
		return !now.After(c.NotAfter) || isSuperseded(c, certificates)
	})
	slices.SortStableFunc(expired, func(a, b report.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return expired
}

// isSuperseded reports whether c is a CA whose bundle has another CA that expires later, as during a rotation.
func isSuperseded(c report.Certificate, all []report.Certificate) bool {
	return c.Authority && slices.ContainsFunc(all, func(other report.Certificate) bool {
		return other.Authority && other.Path == c.Path && other.NotAfter.After(c.NotAfter)
	})
}

// expiredProblem describes all of a node's expired certificates in one line. It returns "" if there are none.
func expiredProblem(n Node, object corev1.Node, observed Observation) string {
	certificates := n.Certificates
	holdsCA := names.IsControlPlane(object.Labels)
	if local := observed.Local; local != nil && local.Name == n.Name {
		holdsCA = local.HoldsCA
		if expiry := local.CertificateExpiry; !expiry.IsZero() {
			if observed.Now.After(expiry) && !holdsCA {
				return ExpiredClientCertMessage(n.Name, expiry)
			}
			// The file is newer than the agent's report of it.
			isClient := func(c report.Certificate) bool { return c.Path == nodestate.KubeletClientCert }
			certificates = slices.DeleteFunc(slices.Clone(certificates), isClient)
			certificates = append(certificates, report.Certificate{Path: nodestate.KubeletClientCert, NotAfter: expiry})
		}
	}
	expired := ExpiredCertificates(certificates, observed.Now)
	if len(expired) == 0 {
		return ""
	}
	problem := fmt.Sprintf("%s expired at %s", expired[0].Path, ui.Time(expired[0].NotAfter))
	if len(expired) > 1 {
		problem += fmt.Sprintf(", and %d more since", len(expired)-1)
	}
	return problem + ": " + RenewalAdvice(n.Name, holdsCA, observed.Adopted())
}
