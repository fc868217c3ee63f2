package controller

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

func emptyConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: name}}
}

func published(t *testing.T, client *fake.Clientset, name string) *corev1.ConfigMap {
	t.Helper()
	configMap, err := client.CoreV1().ConfigMaps(names.Namespace).Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return configMap
}

func TestRoutesArePublishedOnceInTheFormThatNodesRead(t *testing.T) {
	dual := testNode("b", "198.51.100.2", "2001:db8::2%zone", "192.0.2.2", "192.0.2.22")
	dual.Status.Addresses[0].Type = corev1.NodeExternalIP
	dual.Spec.PodCIDRs = []string{"10.244.2.0/24", "fd00:0:0:2::/64"}
	halfAddressed := testNode("a", "text", "192.0.2.1")
	halfAddressed.Spec.PodCIDRs = []string{"10.244.1.0/24", "fd00:0:0:1::/64"}
	nodes := []*corev1.Node{dual, testNode("no-range-yet", "192.0.2.3"), halfAddressed}

	client := fake.NewClientset(emptyConfigMap(names.RoutesConfigMap))
	for range 2 {
		slices.Reverse(nodes)
		if err := testController(client).publishRoutes(t.Context(), nodes); err != nil {
			t.Fatal(err)
		}
	}
	if actions := client.Actions(); actions[len(actions)-1].GetVerb() != "get" {
		t.Errorf("unchanged routes were written again: %v", actions)
	}
	want := []podnet.Route{
		{Node: "a", CIDR: "10.244.1.0/24", Via: "192.0.2.1"},
		{Node: "b", CIDR: "10.244.2.0/24", Via: "192.0.2.2"},
		{Node: "b", CIDR: "fd00:0:0:2::/64", Via: "2001:db8::2"},
	}
	if got, err := podnet.ParseRoutes(published(t, client, names.RoutesConfigMap)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestANodeGetsNoRouteForAnOlderOnesRange(t *testing.T) {
	for claimed, routed := range map[string]bool{
		"10.244.1.0/24": false, "10.244.1.128/25": false, "10.244.0.0/16": false, "10.244.1.7/24": false, "10.244.0.0/24": true,
	} {
		newer, older := testNode("a", "192.0.2.1"), testNode("b", "192.0.2.2")
		newer.Spec.PodCIDRs, older.Spec.PodCIDRs, newer.CreationTimestamp = []string{claimed}, []string{"10.244.1.0/24"}, metav1.Now()
		routes := routesOf([]*corev1.Node{newer, older})
		if len(routes) == 0 || routes[len(routes)-1].Node != "b" || (len(routes) == 2) != routed {
			t.Errorf("with a claim to %s the routes are %v", claimed, routes)
		}
	}
}
