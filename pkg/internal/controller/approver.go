package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// approver never denies: a request may become right when its Node changes, or a person may approve it.
type approver struct {
	*controller
	// reasons holds why each request was last left pending, so that it is logged once.
	reasons map[string]string
}

func (a *approver) approve(ctx context.Context, requests []*certificatesv1.CertificateSigningRequest, nodes []*corev1.Node) error {
	reasons := map[string]string{}
	var problems []error
	for _, request := range requests {
		if slices.ContainsFunc(request.Status.Conditions, decides) {
			continue
		}
		refusal := servingPolicy{nodes, a.ServiceHost, a.APIHosts}.check(request.Spec)
		if refusal == nil {
			problems = append(problems, a.grant(ctx, request.DeepCopy()))
			continue
		}
		reasons[request.Name] = refusal.Error()
		if a.reasons[request.Name] != refusal.Error() {
			a.Log.Info("serving certificate left pending", "request", request.Name, "requester", request.Spec.Username, "reason", refusal)
		}
	}
	a.reasons = reasons
	return errors.Join(problems...)
}

func decides(condition certificatesv1.CertificateSigningRequestCondition) bool {
	return condition.Type == certificatesv1.CertificateApproved || condition.Type == certificatesv1.CertificateDenied ||
		condition.Type == certificatesv1.CertificateFailed
}

func (a *approver) grant(ctx context.Context, request *certificatesv1.CertificateSigningRequest) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, LastUpdateTime: metav1.Now(),
		Reason: "NodeServingCertificate", Message: "Every name and address is the requesting node's own.",
	})
	_, err := a.client.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	switch {
	case err == nil:
		a.Log.Info("serving certificate approved", "request", request.Name, "requester", request.Spec.Username)
	// After a conflict the watch brings the newer request.
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		return fmt.Errorf("request %s: %w", request.Name, err)
	}
	return nil
}
