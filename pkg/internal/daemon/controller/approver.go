package controller

import (
	"context"
	"errors"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

type csr = certificatesv1.CertificateSigningRequest

// approver never denies: a request may become right when its Node changes, or a person may approve it.
type approver struct {
	*controller
	// reasons holds why each request was last left pending, so that it is logged once.
	reasons map[string]string
}

func (a *approver) approve(ctx context.Context, requests []*csr, nodes []*corev1.Node) error {
	reasons := map[string]string{}
	var problems []error
	for _, request := range requests {
		if admission.Decided(request) {
			continue
		}
		refusal := servingPolicy{nodes, a.ServiceHost, a.APIHosts}.check(request.Spec)
		if refusal == nil {
			problems = append(problems, a.record(ctx, request, admission.Verdict{
				Outcome: admission.Approve, Reason: "NodeServingCertificate", Message: "Every name and address is the requesting node's own.",
			}))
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

// admit decides the requests of hosts that come with a token.
func (c *controller) admit(ctx context.Context, requests []*csr, nodes watchCache[*corev1.Node], policy config.Admission) error {
	var problems []error
	for _, request := range requests {
		if !admission.IsJoinRequest(request) || admission.Decided(request) {
			continue
		}
		verdict := admission.Decide(policy, request.Spec, nodes.get)
		if verdict.Outcome != admission.Queue {
			problems = append(problems, c.record(ctx, request, verdict))
		}
	}
	return errors.Join(problems...)
}

func (c *controller) record(ctx context.Context, request *csr, verdict admission.Verdict) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	switch err := admission.Record(ctx, c.client, request.DeepCopy(), verdict); {
	case err == nil:
		c.Log.Info("decided a certificate request",
			"request", request.Name, "requester", request.Spec.Username, "outcome", verdict.Outcome, "reason", verdict.Reason)
	// After a conflict the watch brings the newer request.
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		return fmt.Errorf("request %s: %w", request.Name, err)
	}
	return nil
}
