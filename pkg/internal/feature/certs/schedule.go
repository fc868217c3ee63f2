package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"math"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// Points in a certificate's life.
const (
	// A leaf is renewed at renewFrom, plus up to renewSpread, so that nodes which were made together do not restart together.
	renewFrom, renewSpread = 2.0 / 3, 1.0 / 12
	late                   = 0.9
	// kubeletLate is after the latest that a kubelet renews, which is 0.9.
	kubeletLate = 0.95
)

// partWay is that share of the time from issued to end, in whole seconds.
func partWay(issued, end time.Time, share float64) time.Time {
	return issued.Add(time.Duration(float64(end.Sub(issued)) * share)).Truncate(time.Second).UTC()
}

func renewalShare(nodeName string) float64 {
	return renewFrom + renewSpread*float64(sha256.Sum256([]byte(nodeName))[0])/math.MaxUint8
}

// due decides whether a node renews a leaf unasked. One that is gone, or that is not a certificate, is left to people.
func due(l leaf, h held, ca *x509.Certificate, nodeName string, now time.Time) bool {
	switch {
	case h.cert == nil:
		return false
	case !h.whole || pki.CheckTime(h.cert, now) != nil:
		return true
	case l.ofKubelet:
		return false
	case !h.signedBy(ca):
		return true
	}
	// A leaf that ends with its authority has nothing to gain.
	return h.cert.NotAfter.Before(ca.NotAfter) && !now.Before(partWay(h.issued, h.cert.NotAfter, renewalShare(nodeName)))
}
