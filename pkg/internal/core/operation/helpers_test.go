package operation

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// clusterAt has those extra flags of the API server.
func clusterAt(version string, flags ...string) config.Cluster {
	c := config.Cluster{KubernetesVersion: version, Node: config.Node{Name: "cp-1", Addresses: []string{"192.0.2.10"}}}
	c.APIServer.ExtraArgs = flags
	c.Default(config.Host{})
	return testutil.Must(c, c.Validate())
}

// fileWith is a Cluster file with those fields.
func fileWith(fields string) json.RawMessage {
	return testutil.Must(yaml.YAMLToJSON([]byte("{apiVersion: " + config.APIVersion + ", kind: Cluster, " + fields + "}")))
}

// apiServerOf is the rendered DaemonSet, with a user's own flags.
func apiServerOf(cluster config.Cluster, flags ...string) *appsv1.DaemonSet {
	set := new(appsv1.DaemonSet)
	for _, object := range testutil.Must(manifest.Objects(cluster, nil)) {
		if object.GetKind() == "DaemonSet" && object.GetName() == names.APIServer {
			testutil.Must(set, json.Unmarshal(testutil.Must(object.MarshalJSON()), set))
		}
	}
	container := &set.Spec.Template.Spec.Containers[0]
	container.Command = append(container.Command, flags...)
	return set
}

// clusterOf takes the nodes named cp-* for the control plane.
func clusterOf(version string, nodes ...string) ClusterState {
	facts := ClusterState{Settings: Settings{Applied: clusterAt(version)}, APIServers: []string{version}}
	for _, name := range nodes {
		facts.Nodes = append(facts.Nodes, Node{Name: name, Arch: "amd64", Kubelet: version, ControlPlane: strings.HasPrefix(name, "cp-")})
	}
	return facts
}

// wantPlan spells each step as its action, version, object and nodes.
func wantPlan(t *testing.T, job v1alpha1.Job, facts ClusterState, want ...string) v1alpha1.Status {
	t.Helper()
	plan, err := Plan(job, facts)
	var got []string
	for _, step := range plan.Steps {
		words := []string{string(step.Action), step.Version, ptr.Deref(step.Object, v1alpha1.Object{}).Name}
		if step.Etcd {
			words = append(words, "etcd")
		}
		if step.Emulates != "" {
			words = append(words, "emulating")
		}
		for _, n := range step.Nodes {
			words = append(words, n.Name)
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	if err != nil || !slices.Equal(got, want) || strings.Trim(lettersOf(plan), "P") != "" {
		t.Errorf("got %v and\n%s\nwant\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return plan
}

func wantRefusal(t *testing.T, job v1alpha1.Job, facts ClusterState, want string) {
	t.Helper()
	if plan, err := Plan(job, facts); err == nil || !strings.Contains(err.Error(), want) || len(plan.Steps) > 0 {
		t.Errorf("want %q, got %d steps and %v", want, len(plan.Steps), err)
	}
}
