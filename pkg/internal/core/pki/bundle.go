package pki

import (
	"crypto/x509"
	"slices"

	certutil "k8s.io/client-go/util/cert"
)

// Certificates parses the certificates in a PEM file, up to the first damaged one.
func Certificates(data []byte) []*x509.Certificate {
	certs, _ := certutil.ParseCertsPEM(data)
	return certs
}

// Bundle encodes certificates as one PEM file.
func Bundle(certs ...*x509.Certificate) (data []byte) {
	for _, cert := range certs {
		data = append(data, encodePEM(certutil.CertificateBlockType, cert.Raw)...)
	}
	return data
}

// BundleContains reports whether cert is in bundle.
func BundleContains(bundle []byte, cert *x509.Certificate) bool {
	return slices.ContainsFunc(Certificates(bundle), cert.Equal)
}

// WithFirst returns bundle with cert added or moved to the front, where the signing certificate belongs.
func WithFirst(cert *x509.Certificate, bundle []byte) []byte {
	return append(Bundle(cert), Bundle(slices.DeleteFunc(Certificates(bundle), cert.Equal)...)...)
}
