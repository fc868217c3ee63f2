//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	inSystem   = "/api/v1/namespaces/kube-system/"
	daemonSets = "/apis/apps/v1/namespaces/kube-system/daemonsets"
	bootletAPI = "/apis/bootlet.io/v1alpha1/"
	// tenant makes an ordinary namespace, with a user who is its administrator.
	tenant = "kubectl create namespace tenant; kubectl -n tenant create serviceaccount user; " +
		"kubectl -n tenant create rolebinding user --clusterrole admin --serviceaccount tenant:user"
)

// apiRequest is one request to the API. A write is sent as a dry run, which the API server authorizes and admits like any other.
type apiRequest struct{ name, verb, path, body string }

func (r apiRequest) send(t *testing.T, config *rest.Config) error {
	client, err := kubernetes.NewForConfig(config)
	framework.Must(t, err)
	request := client.CoreV1().RESTClient().Verb(r.verb).AbsPath(r.path).SetHeader("Content-Type", "application/yaml")
	if r.verb == http.MethodPatch {
		request.SetHeader("Content-Type", "application/strategic-merge-patch+json")
	}
	if r.verb == http.MethodPatch && strings.HasPrefix(r.path, bootletAPI) {
		request.SetHeader("Content-Type", "application/merge-patch+json")
	}
	if r.verb != http.MethodGet {
		request.Param("dryRun", "All").Body([]byte(r.body))
	}
	return request.Do(t.Context()).Error()
}

// expectLeastRights checks that a worker, a bootstrap token and a namespace's user cannot read or change what is not theirs.
func expectLeastRights(t *testing.T, cp, worker *framework.Node) {
	const operation = "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nspec: {renewCertificates: {}, dryRun: true}\nmetadata: {name: %s}"
	cp.Sh(t, tenant)
	cp.Apply(t, fmt.Sprintf(operation, "plan"))
	defer cp.Sh(t, "kubectl delete operation plan")

	admin := cp.RESTConfig(t)
	credential, err := worker.ReadFile("/var/lib/kubelet/pki/kubelet-client-current.pem")
	framework.Must(t, err)
	words := strings.Fields(cp.JoinCommand(t))
	asWorker, asToken, asUser := rest.AnonymousClientConfig(admin), rest.AnonymousClientConfig(admin), rest.AnonymousClientConfig(admin)
	asWorker.CertData, asWorker.KeyData = credential, credential
	asToken.BearerToken, asUser.BearerToken = words[slices.Index(words, "--token")+1], cp.Sh(t, "kubectl -n tenant create token user")

	const (
		get, post, patch, remove = http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete
		annotated                = `{"metadata":{"annotations":{"%s":"{}"}}}`
		container                = "containers: [{name: a, image: a}]"
		checkpointed             = `annotations: {bootlet.io/checkpoint: "true"`
	)
	other, own := "/api/v1/nodes/"+cp.Name, "/api/v1/nodes/"+worker.Name
	othersPod := inSystem + "pods/" + cp.Sh(t, "kubectl -n kube-system get pods -l k8s-app=kubelet --field-selector spec.nodeName="+cp.Name+
		" -o jsonpath='{.items[0].metadata.name}'")
	daemonSet := func(name string) string {
		return "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: " + name + "}\nspec: {selector: {matchLabels: {a: b}}, " +
			"template: {metadata: {labels: {a: b}, " + checkpointed + "}}, spec: {" + container + "}}}"
	}
	forbidden := []apiRequest{
		{"cordon another node", patch, other, `{"spec":{"unschedulable":true}}`},
		{"report for another node", patch, other + "/status", fmt.Sprintf(annotated, "bootlet.io/rollout")},
		{"delete another node", remove, other, ""},
		{"renew another node's Lease", patch, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/" + cp.Name,
			`{"spec":{"leaseDurationSeconds":1}}`},
		{"reach another node's kubelet", get, other + "/proxy/healthz", ""},
		{"take the control plane's role", patch, own, `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`},
		{"enter a pool", patch, own, `{"metadata":{"labels":{"` + framework.PoolLabel + `":"edge"}}}`},
		{"enter a pool by its status", patch, own + "/status", `{"metadata":{"labels":{"` + framework.PoolLabel + `":"edge"}}}`},
		{"give a pool a config", post, inSystem + "configmaps", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kubelet-pool-edge}"},
		{"give a pool a kubelet", post, daemonSets, daemonSet("kubelet-pool-edge")},
		{"change the kubelet", patch, daemonSets + "/kubelet", `{"spec":{"minReadySeconds":1}}`},
		{"permit another node", patch, othersPod, fmt.Sprintf(annotated, "bootlet.io/permit")},
		{"permit another node by its pod's status", patch, othersPod + "/status", fmt.Sprintf(annotated, "bootlet.io/permit")},
		{"set another node's gate", patch, othersPod + "/status", `{"status":{"conditions":[{"type":"bootlet.io/proven","status":"False"}]}}`},
		{"delete another node's kubelet pod", remove, othersPod, ""},
		{"make an Operation", post, bootletAPI + "operations", fmt.Sprintf(operation, "another")},
		{"read an Operation", get, bootletAPI + "operations/plan", ""},
		{"steer an Operation", patch, bootletAPI + "operations/plan", `{"spec":{"abort":true}}`},
		{"answer for an Operation", patch, bootletAPI + "operations/plan/status", `{"status":{"phase":"Succeeded"}}`},
		{"give a node a step", post, bootletAPI + "nodesteps",
			"apiVersion: bootlet.io/v1alpha1\nkind: NodeStep\nmetadata: {name: " + cp.Name + "}\nspec: {id: a, action: Reboot}"},
		{"make a DaemonSet that is checkpointed", post, daemonSets, daemonSet("kept")},
		{"make a pod that passes for such a DaemonSet's", post, inSystem + "pods",
			"apiVersion: v1\nkind: Pod\nspec: {nodeName: " + worker.Name + ", " + container + "}\n" +
				"metadata: {name: kept, " + checkpointed + ", kubernetes.io/config.mirror: a}, " +
				"ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kept, uid: a, controller: true}]}"},
		{"read the cluster's settings", get, inSystem + "secrets/bootlet-cluster", ""},
		{"list tokens", get, inSystem + "secrets", ""},
		{"act as the controller", post, inSystem + "serviceaccounts/bootlet-controller/token",
			"apiVersion: authentication.k8s.io/v1\nkind: TokenRequest"},
		{"change the CA that hosts find", patch, "/api/v1/namespaces/kube-public/configmaps/cluster-info", `{"data":{"a":"b"}}`},
	}
	for _, name := range []string{"routes", "api-servers", "leaders", "rollout", "admission", "join"} {
		forbidden = append(forbidden, apiRequest{"change bootlet-" + name, patch, inSystem + "configmaps/bootlet-" + name, `{"data":{"a":"b"}}`})
	}

	for _, r := range forbidden {
		// The administrator's success shows that a refusal is due to missing rights, and not to a malformed request.
		if err := r.send(t, admin); err != nil {
			t.Errorf("the administrator cannot %s: %v", r.name, err)
		}
	}
	for who, as := range map[string]struct {
		config *rest.Config
		may    apiRequest
	}{
		"a worker": {asWorker, apiRequest{"report for itself", patch, own + "/status", fmt.Sprintf(annotated, "bootlet.io/rollout")}},
		"a token":  {asToken, apiRequest{"read what nodes share", get, inSystem + "configmaps/bootlet-join", ""}},
		"a user":   {asUser, apiRequest{"make a DaemonSet of its own", post, "/apis/apps/v1/namespaces/tenant/daemonsets", daemonSet("kubelet")}},
	} {
		framework.Eventually(t, who+" to "+as.may.name, func() error { return as.may.send(t, as.config) })
		for _, r := range forbidden {
			if err := r.send(t, as.config); !apierrors.IsForbidden(err) {
				t.Errorf("%s may %s: %v", who, r.name, err)
			}
		}
	}
}

// TestLookalikeObjects checks that objects which a user or a node may create gain nothing by resembling privileged ones.
func TestLookalikeObjects(t *testing.T) {
	cp := framework.NewCluster(t)
	worker := cp.AddNode(t)

	cp.Subtest(t, "a namespace's DaemonSets get no checkpoint and no permit, whatever they are called", func(t *testing.T) {
		cp.Sh(t, tenant)
		for _, name := range []string{"kubelet", "kube-scheduler", "outsider"} {
			manifest := strings.NewReplacer("namespace: kube-system", "namespace: tenant", "app: keeper", "k8s-app: "+name, "keeper", name).
				Replace(framework.Fixture(t, "keeper.yaml"))
			cp.Pipe(t, manifest, "kubectl --as system:serviceaccount:tenant:user apply -f -; kubectl -n tenant rollout status ds/"+name)
		}
		// Once a later pod is checkpointed, the agent has had time to checkpoint these too.
		cp.Apply(t, framework.Fixture(t, "keeper.yaml"))
		worker.WaitForStatus(t, "a real checkpoint", func(s framework.NodeStatus) bool { return s.Checkpoint("keeper").Settled })
		worker.ExpectOutput(t, "ls /var/lib/bootlet/checkpoints", "keeper.json")
		cp.Sh(t, "! grep -l tenant /var/lib/bootlet/checkpoints/*")
		cp.ExpectOutput(t, "kubectl -n tenant get pods -o yaml | grep -c bootlet.io/permit || true", "0")
	})

	cp.Subtest(t, "a node that registers with another's pod range gets none of its traffic", func(t *testing.T) {
		const routes = "kubectl -n kube-system get configmap bootlet-routes -o jsonpath='{.data}'"
		register := func(name, pods string) {
			cp.Pipe(t, fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s}\nspec: {podCIDRs: [%s]}\n"+
				"status: {addresses: [{type: InternalIP, address: 172.30.77.200}]}", name, pods),
				"kubectl --as system:node:"+name+" --as-group system:nodes create --validate=false -f -")
		}
		register("a-thief", strings.TrimSuffix(cp.Sh(t, "kubectl get node "+worker.Name+" -o jsonpath='{.spec.podCIDR}'"), "/24")+"/25")
		register("honest", "10.244.200.0/24")
		cp.WaitFor(t, "a later node's route", routes+" | grep honest")
		cp.Sh(t, routes+" | grep "+worker.Name+"; ! "+routes+" | grep a-thief")
	})
}
