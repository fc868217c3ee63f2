package admission

import (
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
)

const fingerprintBytes = 10

// NewRequest builds the request for a node's client certificate. Its name comes from the key, so a retry creates no second request.
func NewRequest(nodeName string, keyPEM []byte) (*certificatesv1.CertificateSigningRequest, error) {
	if err := token.CheckNodeName(nodeName); err != nil {
		return nil, err
	}
	key, fingerprint, err := parseKey(keyPEM)
	if err != nil {
		return nil, err
	}
	request, err := certutil.MakeCSR(key, NodeSubject(nodeName), nil, nil)
	if err != nil {
		return nil, err
	}
	return &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: "node-" + fingerprint},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName, Usages: clientUsages(),
		},
	}, nil
}

// NodeSubject returns the subject of a node's certificates.
func NodeSubject(nodeName string) *pkix.Name {
	return &pkix.Name{CommonName: names.NodeUserPrefix + nodeName, Organization: []string{names.NodesGroup}}
}

func clientUsages() []certificatesv1.KeyUsage {
	return []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}
}

// Fingerprint identifies a private key by the first 20 hexadecimal digits of the SHA-256 of its public key.
func Fingerprint(keyPEM []byte) (string, error) {
	_, fingerprint, err := parseKey(keyPEM)
	return fingerprint, err
}

// parseKey returns a private key and its fingerprint. It never passes on the decoder's error, which might quote the key.
func parseKey(keyPEM []byte) (key crypto.Signer, fingerprint string, err error) {
	parsed, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	key, signs := parsed.(crypto.Signer)
	if err != nil || !signs {
		return nil, "", errors.New("the node's key is missing or damaged")
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	return key, fingerprintOf(public), err
}

func fingerprintOf(publicKeyInfo []byte) string {
	sum := sha256.Sum256(publicKeyInfo)
	return hex.EncodeToString(sum[:fingerprintBytes])
}

// ParseRequest parses a certificate request in PEM, and verifies its signature.
func ParseRequest(data []byte) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != certutil.CertificateRequestBlockType {
		return nil, errors.New("it holds no certificate request")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return nil, err
	}
	return request, nil
}

// IsJoinRequest reports whether a bootstrap token requests a node's client certificate. It is false for a node's own renewal.
func IsJoinRequest(request *certificatesv1.CertificateSigningRequest) bool {
	return isJoinSpec(request.Spec)
}

func isJoinSpec(spec certificatesv1.CertificateSigningRequestSpec) bool {
	return spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName &&
		strings.HasPrefix(spec.Username, bootstrapapi.BootstrapUserPrefix)
}

// IsDecided reports whether a request was approved or denied, or has failed.
func IsDecided(request *certificatesv1.CertificateSigningRequest) bool {
	return hasCondition(request, certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed)
}

func hasCondition(request *certificatesv1.CertificateSigningRequest, anyOf ...certificatesv1.RequestConditionType) bool {
	return slices.ContainsFunc(request.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return slices.Contains(anyOf, c.Type)
	})
}

func (o Outcome) conditionType() certificatesv1.RequestConditionType {
	if o == Approve {
		return certificatesv1.CertificateApproved
	}
	return certificatesv1.CertificateDenied
}

// RecordDecision writes an approval or a denial to the API, and does nothing for the outcome Queue.
// It does not modify request, and fails with a conflict if the request has changed since it was read.
func RecordDecision(
	ctx context.Context, client kubernetes.Interface, request *certificatesv1.CertificateSigningRequest, decision Decision,
) error {
	if decision.Outcome == Queue {
		return nil
	}
	request = request.DeepCopy()
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: decision.Outcome.conditionType(), Status: corev1.ConditionTrue, LastUpdateTime: metav1.Now(),
		Reason: decision.Reason, Message: decision.Message,
	})
	requests := client.CertificatesV1().CertificateSigningRequests()
	if _, err := requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("request %s: %w", request.Name, err)
	}
	return nil
}
