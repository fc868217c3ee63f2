package manifest

import (
	"encoding/json"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// addonFiles returns the templates of the add-ons that a cluster runs beside kube-proxy and CoreDNS.
func addonFiles(cluster config.Cluster) (files []string) {
	if cluster.EnforcesNetworkPolicy() {
		files = append(files, "network-policy.yaml")
	}
	for _, name := range cluster.Addons {
		files = append(files, name+".yaml")
	}
	return files
}

// SameAddons reports whether two settings run the same add-ons.
func SameAddons(a, b config.Cluster) bool { return slices.Equal(addonFiles(a), addonFiles(b)) }

// IsAddon reports whether an object belongs to one of those add-ons.
func IsAddon(object metav1.Object) bool { return object.GetLabels()[names.AddonLabel] != "" }

// AddonObjects renders the objects of a cluster's add-ons.
func AddonObjects(cluster config.Cluster) ([]*unstructured.Unstructured, error) {
	objects, err := Objects(cluster, nil)
	return slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return !IsAddon(o) }), err
}

// NetworkPolicyImage returns the image that enforces NetworkPolicy.
func NetworkPolicyImage(cluster config.Cluster) string { return imagesOf(cluster).NetworkPolicy }

// NamedAddonImages lists the images of the add-ons that the field addons names.
func NamedAddonImages(cluster config.Cluster) (list []string) {
	all := imagesOf(cluster)
	if slices.Contains(cluster.Addons, config.MetricsServer) {
		list = append(list, all.MetricsServer)
	}
	if slices.Contains(cluster.Addons, config.LocalStorage) {
		list = append(list, all.LocalStorage, all.Busybox)
	}
	return list
}

// AddonImages lists the images of all of a cluster's add-ons. A bundle holds them. Otherwise each node pulls those that it runs.
func AddonImages(cluster config.Cluster) []string {
	if cluster.EnforcesNetworkPolicy() {
		return append(NamedAddonImages(cluster), NetworkPolicyImage(cluster))
	}
	return NamedAddonImages(cluster)
}

// AddonTolerations returns, as JSON, the tolerations of an add-on's Deployment. The first node may be the only one, so its taints are
// tolerated. So is the taint that a node has until a cloud's controller has seen it, since that controller may need DNS.
func (v templateData) AddonTolerations() (string, error) {
	var tolerations []corev1.Toleration
	for _, key := range []string{"CriticalAddonsOnly", names.ControlPlaneLabel, "node.cloudprovider.kubernetes.io/uninitialized"} {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	for _, taint := range v.Node.Taints {
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})
	}
	data, err := json.Marshal(tolerations)
	return string(data), err
}

// DropForwarding removes the forward plugin from the Corefile, if the object has one.
// On a host with no upstream resolver, CoreDNS would refuse to start, or find a loop.
func DropForwarding(object *unstructured.Unstructured) error {
	corefile, found, err := unstructured.NestedString(object.Object, "data", "Corefile")
	if !found || err != nil {
		return err
	}
	corefile = regexp.MustCompile(`(?m)^ *forward \. /etc/resolv\.conf\n`).ReplaceAllString(corefile, "")
	return unstructured.SetNestedField(object.Object, corefile, "data", "Corefile")
}
