package adopt

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func clusterWithNode(uid types.UID) *fake.Clientset {
	return fake.NewClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: uid}})
}

func TestTheDaemonSetIsInstalledOnceAndNamesNoKubelet(t *testing.T) {
	client := clusterWithNode("one")
	own := nodeClient{name: "n", client: client}
	first, err := inspectCluster(t.Context(), own, func() (kubernetes.Interface, error) { return client, nil })
	testutil.NoError(t, err)
	testutil.NoError(t, first.install(t.Context(), "mirror/pause:3", false))
	testutil.NoError(t, first.install(t.Context(), "other/pause:4", false))
	testutil.NoError(t, own.addLabel(t.Context()))

	later, err := inspectCluster(t.Context(), own, func() (kubernetes.Interface, error) { return nil, errors.New("a worker has none") })
	testutil.NoError(t, err)
	pod := later.daemonSet.Spec.Template.Spec
	if !later.labelled || later.admin != nil || later.requestedKubelet() != "" || pod.NodeSelector[names.AdoptedLabel] != "true" ||
		pod.Containers[0].Image != "mirror/pause:3" || len(pod.Containers[0].Args) > 0 {
		t.Errorf("got %+v", later)
	}
	for _, variable := range pod.Containers[0].Env {
		if variable.Value != "" {
			t.Errorf("the pod sets %s to %s", variable.Name, variable.Value)
		}
	}
}

func TestClustersThatAreRefused(t *testing.T) {
	taken := clusterWithNode("one")
	testutil.NoError(t, taken.Tracker().Add(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: names.Kubelet, Namespace: names.Namespace}}))
	for _, c := range []struct {
		want       string
		own, admin kubernetes.Interface
	}{
		{"cannot read Node n", fake.NewClientset(), nil},
		{"adopt a control-plane node first", clusterWithNode("one"), nil},
		{"another cluster", clusterWithNode("one"), clusterWithNode("two")},
		{"another cluster", clusterWithNode("one"), fake.NewClientset()},
		{"overwrites none", taken, nil},
		{"overwrites none", clusterWithNode("one"), taken},
	} {
		_, err := inspectCluster(t.Context(), nodeClient{name: "n", client: c.own}, func() (kubernetes.Interface, error) {
			if c.admin == nil {
				return nil, errors.New("no cluster was found")
			}
			return c.admin, nil
		})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
