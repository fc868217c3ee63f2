package admission

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Listing is the output of 'bootlet node list': the nodes, and the pending join requests.
type Listing struct {
	Nodes   []NodeSummary `json:"nodes"`
	Pending []JoinRequest `json:"pending"`
	now     time.Time
}

// NodeSummary is one Node in a Listing.
type NodeSummary struct {
	Name string `json:"name"`
	// Role is control-plane or worker.
	Role string `json:"role"`
	// Status is Ready, NotReady or, until a host has joined as this Node, Registered.
	Status  string    `json:"status"`
	Created time.Time `json:"created"`
}

// JoinRequest describes a join request.
type JoinRequest struct {
	// Name is empty if the request is malformed.
	Name    string `json:"name"`
	Request string `json:"request"`
	// Fingerprint is computed from the request's public key, and not taken from its name, which the sender chooses.
	Fingerprint string    `json:"fingerprint"`
	TokenID     string    `json:"tokenID"`
	Created     time.Time `json:"created"`
}

func summarizeRequest(request *certificatesv1.CertificateSigningRequest) JoinRequest {
	a := JoinRequest{
		Request: request.Name, Created: request.CreationTimestamp.UTC(),
		TokenID: strings.TrimPrefix(request.Spec.Username, bootstrapapi.BootstrapUserPrefix),
	}
	a.Name, _ = requestedName(request.Spec)
	if parsed, err := ParseRequest(request.Spec.Request); err == nil {
		a.Fingerprint = fingerprintOf(parsed.RawSubjectPublicKeyInfo)
	}
	return a
}

func summarizeNode(node *corev1.Node) NodeSummary {
	m := NodeSummary{Name: node.Name, Role: "worker", Status: "Registered", Created: node.CreationTimestamp.UTC()}
	if names.IsControlPlane(node.Labels) {
		m.Role = "control-plane"
	}
	if kubeobject.IsNodeReady(node) {
		m.Status = "Ready"
	} else if IsClaimed(node) {
		m.Status = "NotReady"
	}
	return m
}

// listRequestsAndNodes returns the join requests, decided or not, and the Nodes.
func listRequestsAndNodes(
	ctx context.Context, client kubernetes.Interface,
) ([]*certificatesv1.CertificateSigningRequest, []corev1.Node, error) {
	all, err := client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{
		FieldSelector: "spec.signerName=" + certificatesv1.KubeAPIServerClientKubeletSignerName,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list the join requests: %w", err)
	}
	var requests []*certificatesv1.CertificateSigningRequest
	for _, request := range all.Items {
		if IsJoinRequest(&request) {
			requests = append(requests, &request)
		}
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list the nodes: %w", err)
	}
	return requests, nodes.Items, nil
}

// List returns the Nodes and the pending join requests. now is the time from which their ages are counted.
func List(ctx context.Context, client kubernetes.Interface, now time.Time) (Listing, error) {
	requests, nodes, err := listRequestsAndNodes(ctx, client)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Nodes: []NodeSummary{}, Pending: []JoinRequest{}, now: now}
	for _, node := range nodes {
		listing.Nodes = append(listing.Nodes, summarizeNode(&node))
	}
	for _, request := range requests {
		if !IsDecided(request) {
			listing.Pending = append(listing.Pending, summarizeRequest(request))
		}
	}
	return listing, nil
}

// WriteText prints a table of the nodes and, if there are any, one of the requests.
func (l Listing) WriteText(out io.Writer) error {
	age := func(created time.Time) string { return duration.HumanDuration(max(0, l.now.Sub(created))) }
	table := ui.NewTable(out)
	table.Row("NODE", "ROLE", "STATUS", "AGE")
	for _, m := range l.Nodes {
		table.Row(m.Name, m.Role, m.Status, age(m.Created))
	}
	if len(l.Pending) > 0 {
		table.Row()
		table.Row("PENDING", "REQUEST", "FINGERPRINT", "TOKEN", "AGE")
	}
	for _, a := range l.Pending {
		table.Row(cmp.Or(a.Name, "(malformed)"), ui.SafeName(a.Request), cmp.Or(a.Fingerprint, "-"), a.TokenID, age(a.Created))
	}
	return table.Flush()
}
