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

// Answer approves or denies, for an administrator, the requests that targets name by their node or their own name.
// It checks them all before it answers any, and tells answered of each.
func Answer(ctx context.Context, client kubernetes.Interface, outcome Outcome, targets []string, answered func(Applicant)) error {
	requests, nodes, err := survey(ctx, client)
	if err != nil {
		return err
	}
	var chosen []*certificatesv1.CertificateSigningRequest
	var problems []error
	for _, target := range targets {
		request, err := pick(requests, target, outcome)
		if err != nil {
			problems = append(problems, err)
		} else if !slices.Contains(chosen, request) {
			chosen = append(chosen, request)
		}
	}
	verdict := deny("DeniedByAdministrator", "an administrator denied this host's request to join\nask them why before you join again")
	if outcome == Approve {
		verdict = Verdict{Approve, "ApprovedByAdministrator", "an administrator approved this host's request to join"}
		problems = append(problems, checkApprovals(chosen, nodes))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	for _, request := range chosen {
		if !Decided(request) {
			if err := Record(ctx, client, request, verdict); err != nil {
				return hint.Wrap(err).Fix("see what is still pending with 'bootlet node list'")
			}
		}
		answered(applicantOf(request))
	}
	return nil
}

// pick finds a request that already has the outcome only by its own name: a node's name may mean a host that has yet to ask.
func pick(requests []*certificatesv1.CertificateSigningRequest, target string, outcome Outcome) (*certificatesv1.CertificateSigningRequest, error) {
	var matches []*certificatesv1.CertificateSigningRequest
	for _, request := range requests {
		if Decided(request) {
			if request.Name == target && hasCondition(request, outcome.condition()) {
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
		a := applicantOf(request)
		fmt.Fprintf(&lines, "\n  %s: fingerprint %s, token %s", ui.SafeName(a.Request), a.Fingerprint, a.TokenID)
	}
	return nil, hint.Errorf("%d join requests are pending for %q%s", len(matches), target, &lines).
		Fix("name the request whose fingerprint 'bootlet join' shows on the host")
}

// checkApprovals looks again, since a name may have been taken while its request was queued.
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
		name := applicantOf(request).Name
		if verdict := Decide(config.AdmitAutomatic, request.Spec, find); verdict.Outcome == Deny && !Decided(request) {
			problems = append(problems, fmt.Errorf("request %s cannot be approved: %s", ui.SafeName(request.Name), verdict.Message))
		} else if asked[name] {
			problems = append(problems, hint.Errorf("two of these requests are for node %s", name).Fix("approve one, and deny the other"))
		}
		asked[name] = true
	}
	return errors.Join(problems...)
}
