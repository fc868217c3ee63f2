package nodestate

import (
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// CertificateExpiry is when the node's credential ends, and zero if that cannot be read.
func CertificateExpiry() time.Time {
	certificates, err := certutil.CertsFromFile(KubeletClientCert)
	if err != nil {
		return time.Time{}
	}
	return certificates[0].NotAfter
}
