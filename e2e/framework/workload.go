//go:build e2e

package framework

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// RunWebPod returns a script that starts a web server pod on the given node. The pod serves its own name.
func RunWebPod(name string, where *Node) string {
	return fmt.Sprintf(`kubectl run %s --image %s `+
		`--overrides '{"spec":{"nodeName":"%s","terminationGracePeriodSeconds":1}}' `+
		`-- sh -c 'hostname >/tmp/index.html; exec httpd -f -h /tmp'`,
		name, lab.BusyboxImage, where.Name)
}

// WaitForPodTraffic waits until each pod of RunWebPod reaches the next one in the list, and reaches the API by its Service's
// name.
func (n *Node) WaitForPodTraffic(t *testing.T, pods ...string) {
	t.Helper()
	for i, from := range pods {
		to := pods[(i+1)%len(pods)]
		n.WaitForOutput(t, from+" to reach "+to,
			fmt.Sprintf("kubectl exec %s -- timeout 3 wget -qO- http://$(kubectl get pod %s -o jsonpath='{.status.podIP}')", from, to), to)
		n.WaitFor(t, from+" to reach the API", "kubectl exec "+from+" -- timeout 5 nc -w 3 kubernetes.default 443 -e true")
	}
}

// StartWeb starts the pods web and client, and calls WaitForWeb.
func (n *Node) StartWeb(t *testing.T) {
	t.Helper()
	n.Apply(t, Fixture(t, "web.yaml"))
	n.WaitForWeb(t)
}

// WaitForWeb waits until the client pod reaches the web pod by its Service's name.
func (n *Node) WaitForWeb(t *testing.T) {
	t.Helper()
	n.WaitForOutput(t, "the Service to answer", "kubectl exec client -- timeout 5 wget -qO- http://web", "hello")
}

// RunJob creates a Job and waits for it to succeed, which shows that the controller manager and the scheduler work.
func (n *Node) RunJob(t *testing.T) {
	t.Helper()
	n.WaitFor(t, "a Job to be made",
		"kubectl delete job work --ignore-not-found; kubectl create job work --image "+lab.BusyboxImage+" -- true")
	n.WaitForOutput(t, "the Job to run", "kubectl get job work -o jsonpath='{.status.succeeded}'", "1")
}
