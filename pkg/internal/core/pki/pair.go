// Package pki issues and checks a cluster's keys and certificates. It touches no file.
package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Backdating is how long before its issue a certificate becomes valid, since clocks differ.
const Backdating = time.Hour

// Pair is a certificate and its private key, in PEM. Either may be missing.
type Pair struct{ Cert, Key []byte }

// parse decodes the first certificate and the key, and checks that they match. It hides a decoder's error, which might quote the key.
func (p Pair) parse() (*x509.Certificate, crypto.Signer, error) {
	certs, err := certutil.ParseCertsPEM(p.Cert)
	if err != nil {
		return nil, nil, errors.New("the certificate is missing or damaged")
	}
	key, err := parseKey(p.Key)
	if err != nil {
		return nil, nil, err
	}
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	if !ok || !public.Equal(certs[0].PublicKey) {
		return nil, nil, errors.New("the key does not belong to the certificate")
	}
	return certs[0], key, nil
}

// Certificate returns the pair's first certificate, or an error if either part is unreadable or they do not match.
func (p Pair) Certificate() (*x509.Certificate, error) {
	cert, _, err := p.parse()
	return cert, err
}

// NewKey returns an ECDSA P-256 key, which takes microseconds where RSA takes seconds.
func NewKey() ([]byte, error) { return keyutil.MakeEllipticPrivateKeyPEM() }

func parseKey(data []byte) (crypto.Signer, error) {
	key, err := keyutil.ParsePrivateKeyPEM(data)
	if signer, ok := key.(crypto.Signer); ok && err == nil {
		return signer, nil
	}
	return nil, errors.New("the key is missing or damaged")
}

// PublicKey returns the public half of a private key.
func PublicKey(private []byte) ([]byte, error) {
	key, err := parseKey(private)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	return encodePEM(keyutil.PublicKeyBlockType, der), err
}

// CheckTime returns an error if a certificate is not valid at now. The error shows the clock's time too, which may be wrong.
func CheckTime(cert *x509.Certificate, now time.Time) error {
	format := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	switch {
	case now.Before(cert.NotBefore):
		return fmt.Errorf("is not valid before %s, and this machine's clock says %s", format(cert.NotBefore), format(now))
	case now.After(cert.NotAfter):
		return fmt.Errorf("expired at %s, and this machine's clock says %s", format(cert.NotAfter), format(now))
	}
	return nil
}

// Split separates the certificates in a PEM file from its other blocks, which it takes for the key.
func Split(data []byte) Pair {
	var pair Pair
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certutil.CertificateBlockType {
			pair.Cert = append(pair.Cert, pem.EncodeToMemory(block)...)
		} else {
			pair.Key = append(pair.Key, pem.EncodeToMemory(block)...)
		}
	}
	return pair
}

// HoldsPrivateKey reports whether data contains a private key in PEM, of any kind.
func HoldsPrivateKey(data []byte) bool { return bytes.Contains(data, []byte("PRIVATE KEY-----")) }

// SameCertificate reports whether two PEM files begin with the same certificate.
func SameCertificate(a, b []byte) bool {
	first, _ := pem.Decode(a)
	second, _ := pem.Decode(b)
	return first != nil && second != nil && bytes.Equal(first.Bytes, second.Bytes)
}
