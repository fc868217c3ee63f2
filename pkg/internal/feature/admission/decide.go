// Package admission decides which hosts may join as nodes. It builds, evaluates, approves and denies the
// CertificateSigningRequests for node client certificates, and stores the cluster's admission policy.
package admission

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
)

// Outcome says whether a join request is approved, denied or left pending.
type Outcome string

// The outcomes.
const (
	Approve Outcome = "Approve"
	Deny    Outcome = "Deny"
	// Queue leaves the request pending, for an administrator to decide.
	Queue Outcome = "Queue"
)

// Decision is an outcome with its cause. Message is written for the person who runs 'bootlet join'.
type Decision struct {
	Outcome         Outcome
	Reason, Message string
}

// Decide applies the admission policy to a join request. find returns the Node of a name, or nil if it is certain that none exists.
func Decide(policy config.Admission, spec certificatesv1.CertificateSigningRequestSpec, find func(name string) *corev1.Node) Decision {
	name, err := requestedName(spec)
	if err != nil {
		return deny("Malformed", "this is not a request for a node's client certificate: %v\njoin with 'bootlet join'", err)
	}
	scope := token.ScopeOf(spec.Groups)
	tokenIsForNode := slices.Contains(scope.Nodes, name)
	node := find(name)
	switch {
	case len(scope.Nodes) > 0 && !tokenIsForNode:
		return deny("TokenForAnotherNode", "the token was made for another node, %s, and this host asks to be %s\n"+
			"join with --node-name %s, or make a token with 'bootlet token create --node %[2]s'",
			strings.Join(scope.Nodes, " or "), name, scope.Nodes[0])
	case node == nil && policy == config.AdmitPreRegistered:
		return deny("NotRegistered", "node %s is not registered, and this cluster admits only pre-registered nodes\n"+
			"have an administrator create a Node named %[1]s, or give a registered name with --node-name", name)
	case node == nil || tokenIsForNode:
	case policy != config.AdmitPreRegistered || IsClaimed(node):
		return deny("NameInUse", "name in use: the cluster already has a node %s\n"+
			"choose another name with --node-name, or remove that node with 'bootlet node remove %[1]s';\n"+
			"if this host is that node, make it a token with 'bootlet token create --node %[1]s'", name)
	case names.IsControlPlane(node.Labels) && !scope.ControlPlane:
		return deny("ControlPlaneNode", "node %s is registered for the control plane, and the token is a worker's\n"+
			"make one with 'bootlet token create --control-plane' or 'bootlet token create --node %[1]s'", name)
	}
	if policy == config.AdmitAutomatic || policy == config.AdmitPreRegistered {
		return Decision{Approve, "Admitted", fmt.Sprintf("node %s is admitted by the %s policy", name, policy)}
	}
	return Decision{Queue, "AwaitingApproval", fmt.Sprintf("an administrator has yet to run 'bootlet node approve %s'", name)}
}

func deny(reason, format string, args ...any) Decision {
	return Decision{Deny, reason, fmt.Sprintf(format, args...)}
}

// IsClaimed reports whether a host has joined as this Node. It is false for a Node that an administrator has only pre-registered.
func IsClaimed(node *corev1.Node) bool {
	return node != nil && (metav1.HasAnnotation(node.ObjectMeta, names.IdentityAnnotation) || node.Status.NodeInfo.KubeletVersion != "")
}

// requestedName returns the node name in a join request. It fails unless the request is for a plain node client certificate.
func requestedName(spec certificatesv1.CertificateSigningRequestSpec) (string, error) {
	request, err := ParseRequest(spec.Request)
	if err != nil {
		return "", err
	}
	name, isNode := strings.CutPrefix(request.Subject.CommonName, names.NodeUserPrefix)
	usages := sets.New(spec.Usages...).Delete(certificatesv1.UsageKeyEncipherment)
	switch {
	case !isJoinSpec(spec):
		return "", errors.New("it is for another signer, or was not made with a token")
	case !isNode || !slices.Equal(request.Subject.Organization, []string{names.NodesGroup}) || len(request.Subject.Names) != 2:
		return "", errors.New("its subject is not exactly CN=" + names.NodeUserPrefix + "NAME, O=" + names.NodesGroup)
	case token.CheckNodeName(name) != nil:
		return "", errors.New("no node can have the name that it asks for")
	case slices.ContainsFunc(request.Extensions, isAltNames):
		return "", errors.New("it asks for alternative names")
	case !usages.Equal(sets.New(clientUsages()...)):
		return "", errors.New("its usages are not those of a client certificate")
	}
	return name, nil
}

// isAltNames reports whether extension lists subject alternative names, including the kinds that crypto/x509 does not decode.
func isAltNames(extension pkix.Extension) bool {
	return extension.Id.Equal(asn1.ObjectIdentifier{2, 5, 29, 17})
}
