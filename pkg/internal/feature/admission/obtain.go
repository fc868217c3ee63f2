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

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// ErrRefused says that a request was denied, or that its signer has failed it.
var ErrRefused = errors.New("the cluster refused request")

// Obtain creates a request and waits for its certificate. It records verdict unless someone else has decided: Queue records nothing.
func Obtain(ctx context.Context, client kubernetes.Interface, request *certificatesv1.CertificateSigningRequest,
	verdict Verdict, poll time.Duration) (cert []byte, err error) {
	requests := client.CertificatesV1().CertificateSigningRequests()
	if _, err := requests.Create(ctx, request, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("cannot request a certificate: %w", err)
	}
	err = wait.Until(ctx, "the node's certificate", poll, nil, func(ctx context.Context) error {
		current, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		// Kubernetes' own approver may get there first, which is a conflict that the next look settles.
		if err == nil && !Decided(current) {
			err = Record(ctx, client, current, verdict)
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

// CheckSigned returns nil once a request has its certificate, and otherwise what it waits for. ErrRefused is a final error.
func CheckSigned(request *certificatesv1.CertificateSigningRequest) error {
	for _, c := range request.Status.Conditions {
		if c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed {
			return wait.Permanent(fmt.Errorf("%w %s: %s", ErrRefused, request.Name, cmp.Or(c.Message, c.Reason)))
		}
	}
	switch {
	case len(request.Status.Certificate) > 0:
		return nil
	case Decided(request):
		return hint.Errorf("request %s is approved, and kube-controller-manager has not signed it", request.Name).
			Fix("see 'bootlet status'")
	}
	return fmt.Errorf("request %s waits for approval", request.Name)
}
