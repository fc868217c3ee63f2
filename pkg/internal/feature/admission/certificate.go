package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// ErrRefused means that a certificate request was denied, or that its signer marked it as failed.
var ErrRefused = errors.New("the cluster refused request")

// RequestCertificate creates a certificate request, and waits for the signed certificate.
// While nobody else has decided on the request, it records decision. With the outcome Queue, it only waits.
func RequestCertificate(ctx context.Context, client kubernetes.Interface, request *certificatesv1.CertificateSigningRequest,
	decision Decision, poll time.Duration) (cert []byte, err error) {
	requests := client.CertificatesV1().CertificateSigningRequests()
	if _, err := requests.Create(ctx, request, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("cannot request a certificate: %w", err)
	}
	err = wait.Until(ctx, "the node's certificate", poll, nil, func(ctx context.Context) error {
		current, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		// Kubernetes' own approver may decide first. That causes a conflict, which the next poll resolves.
		if err == nil && !IsDecided(current) {
			err = RecordDecision(ctx, client, current, decision)
		}
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return wait.Permanent(err)
		} else if err != nil {
			return err
		}
		cert = current.Status.Certificate
		return CheckSigned(current)
	})
	return cert, err
}

// CheckSigned returns nil once a request has its certificate, and otherwise an error that says what is missing.
// For a denied or failed request, that is a permanent ErrRefused.
func CheckSigned(request *certificatesv1.CertificateSigningRequest) error {
	for _, c := range request.Status.Conditions {
		if c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed {
			return wait.Permanent(fmt.Errorf("%w %s: %s", ErrRefused, request.Name, cmp.Or(c.Message, c.Reason)))
		}
	}
	switch {
	case len(request.Status.Certificate) > 0:
		return nil
	case IsDecided(request):
		return hint.Errorf("request %s is approved, and kube-controller-manager has not signed it", request.Name).
			Fix("see 'bootlet status'")
	}
	return fmt.Errorf("request %s waits for approval", request.Name)
}

const signingPoll = 100 * time.Millisecond

// IssueNodeKubeconfig issues a client certificate for the named node, whatever the admission policy, and returns it in a kubeconfig
// with which a host can join. It refuses a name that a host has joined with, unless replace is set.
func IssueNodeKubeconfig(ctx context.Context, admin kubernetes.Interface, name string, replace bool) ([]byte, error) {
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	request, err := NewRequest(name, key)
	if err != nil {
		return nil, err
	}
	info, err := token.ReadJoinInfo(ctx, admin)
	if err != nil {
		return nil, err
	}
	node, err := admin.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot tell whether node %s exists: %w", name, err)
	}
	if err == nil && IsClaimed(node) && !replace {
		return nil, hint.Errorf("name in use: the cluster already has a node %s", name).
			Fix("choose another name, or add --replace if these credentials are for that node")
	}
	approval := Decision{Approve, "IssuedByAdministrator", "an administrator ran 'bootlet node credentials'"}
	cert, err := RequestCertificate(ctx, admin, request, approval, signingPoll)
	if err != nil {
		return nil, err
	}
	return kube.Kubeconfig(info.ClusterName, names.NodeUserPrefix+name,
		&clientcmdapi.Cluster{Server: "https://" + info.Servers[0], CertificateAuthorityData: info.Bundle},
		&clientcmdapi.AuthInfo{ClientCertificateData: cert, ClientKeyData: key})
}
