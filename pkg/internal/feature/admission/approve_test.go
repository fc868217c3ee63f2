package admission

import (
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// queue holds requests that are called r- and a key of the map.
func queue() *fake.Clientset {
	client := fake.NewSimpleClientset(find("joined"), find("blank.cp"))
	nodeOf := map[string]string{"one": "one", "twin1": "twin", "twin2": "twin", "late": "joined", "done": "done", "renewal": "renewal"}
	for id, name := range nodeOf {
		request := joinRequest(name)
		request.Name = "r-" + id
		switch id {
		case "done":
			request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
				{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue},
			}
		case "renewal":
			request.Spec.Username = "system:node:renewal"
		}
		_ = client.Tracker().Add(request)
	}
	return client
}

func TestApproveOrDeny(t *testing.T) {
	for _, c := range []struct {
		outcome                   Outcome
		targets, written, problem string
	}{
		{Approve, "one r-one r-twin2", "r-one r-twin2", ""},
		{Deny, "joined r-twin1 r-twin2", "r-late r-twin1 r-twin2", ""},
		{Approve, "r-done one", "r-one", ""},
		{Approve, "done", "", "no join request is pending"},
		{Deny, "r-done", "", "no join request is pending"},
		{Approve, "one r-renewal", "", "no join request is pending"},
		{Approve, "one twin", "", "r-twin2: fingerprint"},
		{Deny, "twin", "", "2 join requests"},
		{Approve, "r-twin1 r-twin2", "", "approve one"},
		{Approve, "one joined", "", "name in use"},
	} {
		client := queue()
		err := ApproveOrDeny(t.Context(), client, c.outcome, strings.Fields(c.targets), func(JoinRequest) {})
		var written []string
		requests := client.CertificatesV1().CertificateSigningRequests()
		for _, request := range testutil.Must(requests.List(t.Context(), metav1.ListOptions{})).Items {
			for _, condition := range request.Status.Conditions {
				if condition.Reason != "" && condition.Type == c.outcome.conditionType() {
					written = append(written, request.Name)
				}
			}
		}
		slices.Sort(written)
		if strings.Join(written, " ") != c.written || (err == nil) != (c.problem == "") ||
			err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s %s: wrote %v, %v", c.outcome, c.targets, written, err)
		}
	}
}

func TestRecordWritesNothingForAQueuedRequest(t *testing.T) {
	client := fake.NewSimpleClientset()
	if err := RecordDecision(t.Context(), client, joinRequest("new"), Decision{Outcome: Queue}); err != nil || len(client.Actions()) > 0 {
		t.Errorf("%v after %v", err, client.Actions())
	}
}

func TestList(t *testing.T) {
	listing := testutil.Must(List(t.Context(), queue(), time.Time{}.Add(time.Minute)))
	var out strings.Builder
	_ = listing.WriteText(&out)
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"blank.cp control-plane Registered 60s", "joined worker NotReady", "one r-one ", " abc123 60s"} {
		if !strings.Contains(text, want) || len(listing.Pending) != 4 {
			t.Errorf("want %q and 4 requests in\n%s", want, &out)
		}
	}
}
