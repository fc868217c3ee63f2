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
	"github.com/bootlet/bootlet/pkg/internal/feature/leaderprobe"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

type csr = certificatesv1.CertificateSigningRequest

// servingApprover approves kubelets' requests for serving certificates. It never denies one: a request may
// become valid when its Node changes, or a person may approve it.
type servingApprover struct {
	*controller
	// reasons holds why each request was last left pending, so that it is logged once.
	reasons map[string]string
}

// approveServingRequests approves each undecided request that passes servingPolicy, and logs why the others stay pending.
func (a *servingApprover) approveServingRequests(ctx context.Context, requests []*csr, nodes []*corev1.Node) error {
	reasons := map[string]string{}
	var problems []error
	for _, request := range requests {
		if admission.IsDecided(request) || request.Name == leaderprobe.CanaryRequest {
			continue
		}
		refusal := servingPolicy{nodes, a.ServiceHost, a.APIHosts}.check(request.Spec)
		if refusal == nil {
			problems = append(problems, a.recordDecision(ctx, request, admission.Decision{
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

// decideJoinRequests approves or denies the certificate requests of hosts that join with a token, as the admission policy says.
func (c *controller) decideJoinRequests(
	ctx context.Context, requests []*csr, nodes kube.Cache[*corev1.Node], policy config.Admission,
) error {
	var problems []error
	for _, request := range requests {
		if !admission.IsJoinRequest(request) || admission.IsDecided(request) {
			continue
		}
		decision := admission.Decide(policy, request.Spec, nodes.Get)
		if decision.Outcome != admission.Queue {
			problems = append(problems, c.recordDecision(ctx, request, decision))
		}
	}
	return errors.Join(problems...)
}

// recordDecision writes an approval or a denial to a request.
func (c *controller) recordDecision(ctx context.Context, request *csr, decision admission.Decision) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	switch err := admission.RecordDecision(ctx, c.client, request.DeepCopy(), decision); {
	case err == nil:
		c.Log.Info("decided a certificate request",
			"request", request.Name, "requester", request.Spec.Username, "outcome", decision.Outcome, "reason", decision.Reason)
	// After a conflict, the watch delivers the newer request and triggers another run.
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		return fmt.Errorf("request %s: %w", request.Name, err)
	}
	return nil
}
