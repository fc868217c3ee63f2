package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// ApproveOrDeny approves or denies join requests for an administrator. Each target is a node's name or a request's name.
// It checks all targets before it changes any request, and calls onDone for each request.
func ApproveOrDeny(ctx context.Context, client kubernetes.Interface, outcome Outcome, targets []string, onDone func(JoinRequest)) error {
	requests, nodes, err := listRequestsAndNodes(ctx, client)
	if err != nil {
		return err
	}
	var chosen []*certificatesv1.CertificateSigningRequest
	var problems []error
	for _, target := range targets {
		request, err := findRequest(requests, target, outcome)
		if err != nil {
			problems = append(problems, err)
		} else if !slices.Contains(chosen, request) {
			chosen = append(chosen, request)
		}
	}
	decision := deny("DeniedByAdministrator", "an administrator denied this host's request to join\nask them why before you join again")
	if outcome == Approve {
		decision = Decision{Approve, "ApprovedByAdministrator", "an administrator approved this host's request to join"}
		problems = append(problems, checkApprovals(chosen, nodes))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	for _, request := range chosen {
		if !IsDecided(request) {
			if err := RecordDecision(ctx, client, request, decision); err != nil {
				return hint.Wrap(err).Fix("see what is still pending with 'bootlet node list'")
			}
		}
		onDone(summarizeRequest(request))
	}
	return nil
}

// findRequest returns the one pending request whose name or node is target. A request that already has the outcome is found only by
// its own name, because a node's name may mean a host that has not sent its request yet.
func findRequest(
	requests []*certificatesv1.CertificateSigningRequest, target string, outcome Outcome,
) (*certificatesv1.CertificateSigningRequest, error) {
	var matches []*certificatesv1.CertificateSigningRequest
	for _, request := range requests {
		if IsDecided(request) {
			if request.Name == target && hasCondition(request, outcome.conditionType()) {
				matches = append(matches, request)
			}
		} else if name, err := requestedName(request.Spec); request.Name == target || err == nil && name == target {
			matches = append(matches, request)
		}
	}
	switch len(matches) {
	case 0:
		return nil, hint.Errorf("no join request is pending for %q", target).Fix("'bootlet node list' shows those that are")
	case 1:
		return matches[0], nil
	}
	var lines strings.Builder
	for _, request := range matches {
		a := summarizeRequest(request)
		fmt.Fprintf(&lines, "\n  %s: fingerprint %s, token %s", ui.SafeName(a.Request), a.Fingerprint, a.TokenID)
	}
	return nil, hint.Errorf("%d join requests are pending for %q%s", len(matches), target, &lines).
		Fix("name the request whose fingerprint 'bootlet join' shows on the host")
}

// checkApprovals returns an error for each request that must not be approved.
// A node's name may have been taken while its request was queued, and two requests may ask for the same name.
func checkApprovals(requests []*certificatesv1.CertificateSigningRequest, nodes []corev1.Node) error {
	find := func(name string) *corev1.Node {
		if i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name }); i >= 0 {
			return &nodes[i]
		}
		return nil
	}
	var problems []error
	asked := map[string]bool{}
	for _, request := range requests {
		name := summarizeRequest(request).Name
		if decision := Decide(config.AdmitAutomatic, request.Spec, find); decision.Outcome == Deny && !IsDecided(request) {
			problems = append(problems, fmt.Errorf("request %s cannot be approved: %s", ui.SafeName(request.Name), decision.Message))
		} else if asked[name] {
			problems = append(problems, hint.Errorf("two of these requests are for node %s", name).Fix("approve one, and deny the other"))
		}
		asked[name] = true
	}
	return errors.Join(problems...)
}
