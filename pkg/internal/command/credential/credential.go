// Package credential issues a person's own kubeconfig.
package credential

import (
	"cmp"
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// The limits of a lifetime. The shortest is the API's.
const (
	MinLifetime = 10 * time.Minute
	MaxLifetime = 30 * 24 * time.Hour
)

const signingTimeout = time.Minute

// Request describes a credential.
type Request struct {
	User     string
	Groups   []string
	Lifetime time.Duration
}

// Check returns every problem of the request.
func (r Request) Check() error {
	// A certificate's subject has room for 64 characters in each name.
	const maxName = 64
	var problems []error
	for _, name := range append([]string{r.User}, r.Groups...) {
		switch {
		case name == "" || name != strings.TrimSpace(name) || name != ui.SafeLine(name) || utf8.RuneCountInString(name) > maxName:
			problems = append(problems, hint.Errorf("%.80q cannot be a user or a group", name).
				Fix("use 1 to %d printable characters, with no space at either end", maxName))
		case strings.HasPrefix(name, "system:"):
			problems = append(problems, hint.Errorf("%s is one of Kubernetes' own names", name).
				Fix("choose one that does not begin with system:; for all rights, use the group %s", names.AdminsGroup))
		}
	}
	if r.Lifetime < MinLifetime || r.Lifetime > MaxLifetime {
		problems = append(problems, hint.Errorf("--ttl: %s is out of range", r.Lifetime).
			Fix("give 10m to 720h: Kubernetes cannot revoke a certificate before it expires"))
	}
	return errors.Join(problems...)
}

// Issue has the cluster sign a certificate for a new key, and returns a kubeconfig with both, and when it expires.
// The key never leaves this process but in that file, and the audit log records who asked.
func Issue(ctx context.Context, admin *rest.Config, r Request) (kubeconfig []byte, expires time.Time, err error) {
	admin = rest.CopyConfig(admin)
	client, clientErr := kubernetes.NewForConfig(admin)
	key, keyErr := pki.NewKey()
	if err := errors.Join(clientErr, keyErr, rest.LoadTLSFiles(admin)); err != nil {
		return nil, expires, err
	}
	pair := pki.Pair{Key: key}
	if pair.Cert, err = sign(ctx, client, r, key); err != nil {
		return nil, expires, err
	}
	certificate, err := pair.Certificate()
	if err != nil {
		return nil, expires, err
	}
	shared, _ := kube.SharedSettings(ctx, client) // an adopted cluster has none
	kubeconfig, err = kube.Kubeconfig(cmp.Or(shared.Name, "kubernetes"), r.User,
		&clientcmdapi.Cluster{Server: admin.Host, TLSServerName: admin.ServerName, CertificateAuthorityData: admin.CAData},
		&clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
	return kubeconfig, certificate.NotAfter, err
}

// sign creates and approves a CertificateSigningRequest, and returns its certificate.
func sign(ctx context.Context, client kubernetes.Interface, r Request, keyPEM []byte) (certificate []byte, err error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	text, err := certutil.MakeCSR(key, &pkix.Name{CommonName: r.User, Organization: r.Groups}, nil, nil)
	if err != nil {
		return nil, err
	}
	requests := client.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "bootlet-user-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: text, SignerName: certificatesv1.KubeAPIServerClientSignerName, ExpirationSeconds: new(int32(r.Lifetime.Seconds())),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("request a certificate: %w", err)
	}
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "BootletKubeconfig"},
	}
	if _, err := requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{}); err != nil {
		return nil, fmt.Errorf("approve the request %s: %w", request.Name, err)
	}
	retry := wait.Options{Interval: 100 * time.Millisecond, Timeout: signingTimeout}
	err = retry.Until(ctx, "the controller manager to sign the request "+request.Name, func(ctx context.Context) error {
		signed, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if certificate = signed.Status.Certificate; len(certificate) == 0 {
			return errors.New("it is not signed yet")
		}
		return nil
	})
	return certificate, err
}
