//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	keysDigest   = "cd /etc/kubernetes/pki; sha256sum sa.key sa.pub encryption.yaml"
	runTokenUser = `kubectl run token-user --image ` + lab.BusyboxImage + ` -- sleep infinity
		kubectl wait --for condition=Ready pod/token-user --timeout 4m`
	getPodToken    = "kubectl exec token-user -- cat /var/run/secrets/kubernetes.io/serviceaccount/token"
	getLegacyToken = "kubectl get secret legacy -o go-template='{{base64decode .data.token}}'"
)

// useToken returns a script that succeeds if the API accepts the token which another script prints.
func useToken(printToken string) string {
	return `curl -sfk -o /dev/null -H "Authorization: Bearer $(` + printToken + `)" https://127.0.0.1:6443/api`
}

// expectKeysRotated checks that each server has the same new keys alone, and that etcd holds no Secret of the first key.
func expectKeysRotated(t *testing.T, before string, servers ...*framework.Node) {
	t.Helper()
	after := servers[0].Sh(t, keysDigest)
	for i, line := range strings.Split(before, "\n") {
		if strings.Split(after, "\n")[i] == line {
			t.Errorf("unchanged: %s", line)
		}
	}
	for _, n := range servers {
		n.ExpectOutput(t, keysDigest, after)
		n.ExpectOutput(t, "cd /etc/kubernetes/pki; grep -c BEGIN sa.pub; grep -c secret: encryption.yaml; test ! -e ../next-ca", "1\n1")
	}
	servers[0].ExpectOutput(t, storedInEtcd("/registry/secrets/")+" | grep -aoP 'k8s:enc:secretbox:v1:key\\K.' | sort -u", "-")
}

func TestKeyRotation(t *testing.T) {
	f := newRollbackFleet(t, framework.NewQuickCluster(t))
	f.Sh(t, runTokenUser+"; kubectl create secret generic early --from-literal word=early")
	f.Apply(t, "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, "+
		"metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}}")
	f.WaitFor(t, "the legacy token", useToken(getLegacyToken))
	f.Sh(t, getPodToken+" >old-token; "+useToken("cat old-token")+"; bootlet backup save "+framework.BackupFile)
	const readEarly = "kubectl get secret early -o go-template='{{base64decode .data.word}}'"
	before := f.Sh(t, keysDigest)

	f.Step(t, "the keys are rotated, though killed at each step, with no failed request and no dead token", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		f.Workers[0].ForbidRestarts(t)
		f.RunWithKills(t, "certs rotate-keys", "Succeeded")
		expectKeysRotated(t, before, f.Node)
		f.Sh(t, useToken(getPodToken)+"; "+useToken(getLegacyToken))
		f.Sh(t, "! "+useToken("cat old-token"))
		f.ExpectOutput(t, readEarly, "early")
		f.WaitHealthy(t)
		f.ExpectNewPodsWork(t)
	})

	f.Step(t, "a backup from before recovers, and the pods' new tokens still work", func(t *testing.T) {
		f.Sh(t, getPodToken+" >new-token; bootlet recover --yes --backup "+framework.BackupFile)
		f.ExpectOutput(t, readEarly, "early")
		f.Sh(t, useToken("cat new-token"))
		f.WaitHealthy(t)
	})
}
