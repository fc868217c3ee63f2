//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	// everyRequest is a webhook that fails closed, has no Service, and matches even leases and tokens.
	everyRequest = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: all}, webhooks: [{
  name: all.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: default, name: missing}},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}]}]}`
	policyConditions = "kubectl get validatingadmissionpolicy team -o jsonpath='{.spec.matchConditions[*].name}'"
)

// expectOthersRefused checks that admission refuses pods that only resemble bootlet's own, with each of the texts.
func expectOthersRefused(t *testing.T, n *framework.Node, texts ...string) {
	t.Helper()
	const controller = "system:serviceaccount:kube-system:daemon-set-controller"
	for _, c := range []struct{ user, namespace, owner string }{
		{"", "default", "web"},
		{"", "kube-system", "kube-scheduler"},
		{controller, "kube-system", "kube-scheduler-own"},
		{controller, "kube-system", "kubelet-pool-own"},
		{controller, "default", "kube-scheduler"},
		{"bootlet:recovery --as-group system:masters", "default", "web"},
	} {
		pod := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {generateName: %s-, labels: {k8s-app: %[1]s}},
  spec: {containers: [{name: pause, image: pause}]}}`, c.owner)
		n.ExpectFailure(t, fmt.Sprintf("echo '%s' | kubectl -n %s create -f - --as=%s", pod, c.namespace, c.user), texts...)
	}
}

func TestAdmissionHooks(t *testing.T) {
	n := framework.NewNode(t)
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml")
	n.Apply(t, framework.Fixture(t, "refusing-hooks.yaml"))

	n.Subtest(t, "bootlet's pods are admitted, and no others", func(t *testing.T) {
		n.WaitForDiagnosis(t, "webhook pods.example.com of MutatingWebhookConfiguration storage", "default/missing does not exist")
		n.Sh(t, "kubectl -n kube-system delete pod -l 'k8s-app in (kube-scheduler,bootlet-controller)'")
		n.WaitForOutput(t, "the policy's exemption", policyConditions, "bootlet.io/own-pods")
		n.WaitHealthy(t)
		n.WaitFor(t, "status to show the refused task", "bootlet status | grep 'warning: it is unknown whether.*pods.example.com'")
		expectOthersRefused(t, n, "pods.example.com")
	})

	n.Subtest(t, "a recovery finishes though every request is refused", func(t *testing.T) {
		n.Apply(t, everyRequest)
		n.Sh(t, "bootlet backup save "+framework.BackupFile)
		out := n.Sh(t, "bootlet recover --yes --backup "+framework.BackupFile)
		t.Log(out)
		if !strings.Contains(out, "webhook all.example.com of") || strings.Contains(out, "it is unknown whether") {
			t.Error("the recovery does not name the webhook, or has not tested the leaders")
		}
		n.ExpectOutput(t, policyConditions, "bootlet.io/own-pods")
		expectOthersRefused(t, n, "pods.example.com")
		n.ExpectFailure(t, "kubectl create configmap other", "failed calling webhook", "all.example.com")
		n.ExpectFailure(t, "kubectl create namespace other", "failed calling webhook", "all.example.com")
	})

	n.Subtest(t, "a policy still applies to other pods, and loses its exemption when that is not needed", func(t *testing.T) {
		n.Sh(t, "kubectl delete validatingwebhookconfiguration/all mutatingwebhookconfiguration/storage")
		n.WaitFor(t, "the webhooks to go", "kubectl run other --image pause --labels team=a --dry-run=server")
		expectOthersRefused(t, n, "ValidatingAdmissionPolicy 'team'")
		n.Sh(t, "kubectl delete validatingadmissionpolicybinding team")
		n.WaitForOutput(t, "the exemption to go", policyConditions, "")
		n.WaitFor(t, "a clean diagnosis", "bootlet diagnose")
	})
}
