package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// Authority is a certificate authority that can sign.
type Authority struct {
	Pair
	cert *x509.Certificate
	key  crypto.Signer
}

// LoadAuthority parses a CA's certificate and key, which may be the user's own. In a bundle, it moves the key's certificate to
// the front, because a rotation changes the key first and may be interrupted there.
func LoadAuthority(pair Pair) (Authority, error) {
	for i, cert := range Certificates(pair.Cert) {
		if _, err := (Pair{Bundle(cert), pair.Key}).Certificate(); err == nil {
			if i > 0 {
				pair.Cert = WithFirst(cert, pair.Cert)
			}
			break
		}
	}
	cert, key, err := pair.parse()
	if err != nil {
		return Authority{}, err
	}
	if !cert.IsCA {
		return Authority{}, errors.New("the certificate is not a certificate authority's")
	}
	return Authority{pair, cert, key}, nil
}

// NewAuthority creates a CA with a self-signed certificate for that key.
func NewAuthority(name string, keyPEM []byte, now time.Time, lifetime time.Duration) (Authority, error) {
	return selfSigned(pkix.Name{CommonName: name}, keyPEM, now, lifetime)
}

func selfSigned(subject pkix.Name, keyPEM []byte, now time.Time, lifetime time.Duration) (Authority, error) {
	key, err := parseKey(keyPEM)
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		Subject:   subject,
		NotBefore: now.Add(-Backdating), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:     true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Authority{}, err
	}
	return LoadAuthority(Pair{Cert: encodePEM(certutil.CertificateBlockType, der), Key: keyPEM})
}

// Signer returns the one certificate that belongs to the authority's key. Cert may be a bundle of several.
func (a Authority) Signer() *x509.Certificate { return a.cert }

// CheckTime returns an error if the authority's certificate is not valid at now.
func (a Authority) CheckTime(now time.Time) error { return CheckTime(a.cert, now) }

// Verify returns a pair's certificate if its key matches and the authority has signed it. It does not check the dates.
func (a Authority) Verify(pair Pair) (*x509.Certificate, error) {
	cert, err := pair.Certificate()
	if err != nil {
		return nil, err
	}
	if cert.CheckSignatureFrom(a.cert) != nil {
		return nil, errors.New("the certificate was not signed by this cluster's authority")
	}
	return cert, nil
}

// Ensure returns old if it is valid and matches the profile and lifetime. Otherwise it issues a certificate, for the old key if
// readable.
func (a Authority) Ensure(old Pair, profile Profile, now time.Time, lifetime time.Duration) (Pair, error) {
	if cert, err := a.Verify(old); err == nil && CheckTime(cert, now) == nil &&
		sameContent(cert, a.template(profile, cert.NotBefore.Add(Backdating), lifetime)) {
		return old, nil
	}
	return a.Issue(old.Key, profile, now, lifetime)
}

// Issue makes a certificate for a key, or for a new key if that one cannot be read.
func (a Authority) Issue(keyPEM []byte, profile Profile, now time.Time, lifetime time.Duration) (Pair, error) {
	key, err := parseKey(keyPEM)
	if err != nil {
		fresh, err := NewKey()
		if err != nil {
			return Pair{}, err
		}
		return a.Issue(fresh, profile, now, lifetime)
	}
	der, err := x509.CreateCertificate(rand.Reader, a.template(profile, now, lifetime), a.cert, key.Public(), a.key)
	return Pair{Cert: encodePEM(certutil.CertificateBlockType, der), Key: keyPEM}, err
}

// template returns the unsigned certificate for a profile. It expires no later than the authority.
func (a Authority) template(profile Profile, issued time.Time, lifetime time.Duration) *x509.Certificate {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: profile.Name, Organization: profile.Groups},
		NotBefore: issued.Add(-Backdating), NotAfter: issued.Truncate(time.Second).Add(lifetime.Truncate(time.Second)),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: profile.Usages, BasicConstraintsValid: true,
	}
	if template.NotAfter.After(a.cert.NotAfter) {
		template.NotAfter = a.cert.NotAfter
	}
	template.DNSNames, template.IPAddresses = profile.altNames()
	return template
}

// sameContent reports whether two certificates have the same subject, expiry, usages and alternative names.
func sameContent(a, b *x509.Certificate) bool {
	return a.Subject.String() == b.Subject.String() && a.NotAfter.Equal(b.NotAfter) &&
		slices.Equal(a.ExtKeyUsage, b.ExtKeyUsage) && slices.Equal(a.DNSNames, b.DNSNames) &&
		slices.EqualFunc(a.IPAddresses, b.IPAddresses, net.IP.Equal)
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
