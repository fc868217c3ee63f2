package pki

import (
	"crypto/x509"
	"slices"

	certutil "k8s.io/client-go/util/cert"
)

// Certificates reads the certificates in a PEM file. A damaged one has none.
func Certificates(data []byte) []*x509.Certificate {
	certs, _ := certutil.ParseCertsPEM(data)
	return certs
}

// Bundle writes certificates as one PEM file.
func Bundle(certs ...*x509.Certificate) (data []byte) {
	for _, cert := range certs {
		data = append(data, encode(certutil.CertificateBlockType, cert.Raw)...)
	}
	return data
}

// Holds reports whether cert is in bundle.
func Holds(bundle []byte, cert *x509.Certificate) bool {
	return slices.ContainsFunc(Certificates(bundle), cert.Equal)
}

// Leading is bundle with cert in first place, which is the signer's.
func Leading(cert *x509.Certificate, bundle []byte) []byte {
	return append(Bundle(cert), Bundle(slices.DeleteFunc(Certificates(bundle), cert.Equal)...)...)
}

// Rotating reports whether a bundle of authorities is that of a rotation which has not finished.
func Rotating(bundle []byte) bool {
	certs := Certificates(bundle)
	return len(certs) > 1 && slices.ContainsFunc(certs, isSuccessor)
}

// Supersedes reports whether a rotation has given bundle an authority that other lacks.
func Supersedes(bundle, other []byte) bool {
	return slices.ContainsFunc(Certificates(bundle), func(cert *x509.Certificate) bool { return isSuccessor(cert) && !Holds(other, cert) })
}
