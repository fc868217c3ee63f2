//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const (
	// everyRequest is a webhook that fails closed, has no Service, and matches even leases and tokens.
	everyRequest = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: all}, webhooks: [{
  name: all.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: default, name: missing}},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}]}]}`
	policyConditions = "kubectl get validatingadmissionpolicy team -o jsonpath='{.spec.matchConditions[*].name}'"
)

// expectOthersRefused tries pods that resemble bootlet's own.
func (n *node) expectOthersRefused(t *testing.T, texts ...string) {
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
		n.expectFailure(t, fmt.Sprintf("echo '%s' | kubectl -n %s create -f - --as=%s", pod, c.namespace, c.user), texts...)
	}
}

func TestAdmissionHooks(t *testing.T) {
	n := newNode(t)
	n.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml"), 0o644)
	n.sh(t, "bootlet up --config /root/cluster.yaml")
	n.apply(t, fixture(t, "refusing-hooks.yaml"))

	n.subtest(t, "bootlet's pods are made, and no others", func(t *testing.T) {
		n.expectDiagnosis(t, "webhook pods.example.com of MutatingWebhookConfiguration storage", "default/missing does not exist")
		n.sh(t, system+"delete pod -l 'k8s-app in (kube-scheduler,bootlet-controller)'")
		n.awaitOutput(t, "the policy's exemption", policyConditions, "bootlet.io/own-pods")
		n.awaitHealthy(t)
		n.await(t, "status to show the refused task", "bootlet status | grep 'warning: it is unknown whether.*pods.example.com'")
		n.expectOthersRefused(t, "pods.example.com")
	})

	n.subtest(t, "a recovery finishes though every request is refused", func(t *testing.T) {
		n.apply(t, everyRequest)
		n.sh(t, "bootlet backup save "+backupFile)
		out := n.sh(t, "bootlet recover --yes --backup "+backupFile)
		t.Log(out)
		if !strings.Contains(out, "webhook all.example.com of") || strings.Contains(out, "it is unknown whether") {
			t.Error("the recovery does not name the webhook, or has not tested the leaders")
		}
		n.expectOutput(t, policyConditions, "bootlet.io/own-pods")
		n.expectOthersRefused(t, "pods.example.com")
		n.expectFailure(t, "kubectl create configmap other", "failed calling webhook", "all.example.com")
		n.expectFailure(t, "kubectl create namespace other", "failed calling webhook", "all.example.com")
	})

	n.subtest(t, "a policy holds for others, and is as it was once it admits bootlet's pods", func(t *testing.T) {
		n.sh(t, "kubectl delete validatingwebhookconfiguration/all mutatingwebhookconfiguration/storage")
		n.await(t, "the webhooks to go", "kubectl run other --image pause --labels team=a --dry-run=server")
		n.expectOthersRefused(t, "ValidatingAdmissionPolicy 'team'")
		n.sh(t, "kubectl delete validatingadmissionpolicybinding team")
		n.awaitOutput(t, "the exemption to go", policyConditions, "")
		n.await(t, "a clean diagnosis", "bootlet diagnose")
	})
}
