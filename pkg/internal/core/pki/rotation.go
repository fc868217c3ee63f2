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
	// CrossFile holds the certificate of each CA that a rotation made, signed by the CA before it, newest first.
	CrossFile = "ca-cross.crt"
)

const (
	// rotationUnit is the organizational unit of the CAs that rotations make.
	rotationUnit = "bootlet rotation"
	// maxChain is how many rotations a client may have missed. Each one adds a certificate to every handshake.
	maxChain = 4
)

func madeByRotation(cert *x509.Certificate) bool {
	return slices.Contains(cert.Subject.OrganizationalUnit, rotationUnit)
}

// NewRotationAuthority creates the new CA of a rotation. Its subject is unique, because a certificate whose issuer equals its subject
// is taken for a self-signed one.
func NewRotationAuthority(name string, now time.Time, lifetime time.Duration) (Authority, error) {
	key, err := NewKey()
	if err != nil {
		return Authority{}, err
	}
	return selfSigned(pkix.Name{CommonName: name, OrganizationalUnit: []string{rotationUnit}, SerialNumber: rand.Text()}, key, now, lifetime)
}

// CrossSign returns next's certificate signed by a, so that clients which trust only a can verify what next signs. Clients that
// trust only next do not come to trust a.
func (a Authority) CrossSign(next Authority) ([]byte, error) {
	if a.cert.MaxPathLenZero {
		return nil, errors.New("its path length of 0 forbids it to sign another authority")
	}
	template := *next.cert
	template.SerialNumber, template.SignatureAlgorithm = nil, x509.UnknownSignatureAlgorithm
	if template.NotAfter.After(a.cert.NotAfter) {
		template.NotAfter = a.cert.NotAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, a.cert, next.cert.PublicKey, a.key)
	return encodePEM(certutil.CertificateBlockType, der), err
}

// Chain returns the unexpired certificates of a CrossFile that link a to the CAs before it, at most maxChain of them.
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

// WithChain returns a server's pair with the authority's Chain after its certificate. With an empty chain, the pair is unchanged.
func (a Authority) WithChain(pair Pair, cross []byte, now time.Time) Pair {
	if certs, chain := Certificates(pair.Cert), a.Chain(cross, now); len(certs) > 0 && len(chain) > 0 {
		pair.Cert = append(Bundle(certs[0]), chain...)
	}
	return pair
}

// IsRotating reports whether a CA bundle shows an unfinished rotation: it holds several CAs, and a rotation made one of them.
func IsRotating(bundle []byte) bool {
	certs := Certificates(bundle)
	return len(certs) > 1 && slices.ContainsFunc(certs, madeByRotation)
}

// Supersedes reports whether bundle holds a CA that a rotation made, and that other lacks.
func Supersedes(bundle, other []byte) bool {
	isNew := func(cert *x509.Certificate) bool { return madeByRotation(cert) && !BundleContains(other, cert) }
	return slices.ContainsFunc(Certificates(bundle), isNew)
}
