package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// Files beside the cluster's authority.
const (
	// SignerFile is the one certificate of ca.crt that signs. The controller manager refuses a bundle.
	SignerFile = "ca-signer.crt"
	// CrossFile holds, newest first, each authority that a rotation made, as signed by the one before it.
	CrossFile = "ca-cross.crt"
)

const (
	// successorUnit marks the authorities that rotations make.
	successorUnit = "bootlet rotation"
	// maxChain is how many rotations back a client may be, since each one lengthens every handshake.
	maxChain = 4
)

func isSuccessor(cert *x509.Certificate) bool {
	return slices.Contains(cert.Subject.OrganizationalUnit, successorUnit)
}

// NewSuccessor makes the authority that a rotation moves to. Its subject is like no other's,
// since a certificate whose issuer has its own subject is taken for a self-signed one.
func NewSuccessor(name string, now time.Time, lifetime time.Duration) (Authority, error) {
	key, err := NewKey()
	if err != nil {
		return Authority{}, err
	}
	return selfSigned(pkix.Name{CommonName: name, OrganizationalUnit: []string{successorUnit}, SerialNumber: rand.Text()}, key, now, lifetime)
}

// CrossSign lets those who trust only a verify what next signs. It gives nothing the other way round.
func (a Authority) CrossSign(next Authority) ([]byte, error) {
	if a.cert.MaxPathLenZero {
		return nil, errors.New("its path length of 0 forbids it to vouch for another authority")
	}
	template := *next.cert
	template.SerialNumber, template.SignatureAlgorithm = nil, x509.UnknownSignatureAlgorithm
	if template.NotAfter.After(a.cert.NotAfter) {
		template.NotAfter = a.cert.NotAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, a.cert, next.cert.PublicKey, a.key)
	return encode(certutil.CertificateBlockType, der), err
}

// Chain picks from a CrossFile what leads from a to its predecessors, as far as that is still valid.
func (a Authority) Chain(cross []byte, now time.Time) []byte {
	var chain []*x509.Certificate
	last := a.cert
	for _, cert := range Certificates(cross) {
		next := len(chain) == 0 && bytes.Equal(cert.RawSubjectPublicKeyInfo, last.RawSubjectPublicKeyInfo) ||
			len(chain) > 0 && last.CheckSignatureFrom(cert) == nil
		if next && len(chain) < maxChain && now.Before(cert.NotAfter) {
			chain, last = append(chain, cert), cert
		}
	}
	return Bundle(chain...)
}

// WithChain puts a's Chain behind a server's certificate, unless it has none.
func (a Authority) WithChain(pair Pair, cross []byte, now time.Time) Pair {
	if certs, chain := Certificates(pair.Cert), a.Chain(cross, now); len(certs) > 0 && len(chain) > 0 {
		pair.Cert = append(Bundle(certs[0]), chain...)
	}
	return pair
}
