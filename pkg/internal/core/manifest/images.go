package manifest

import (
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

// images holds the images that the templates name, other than those of the three control-plane DaemonSets.
type images struct{ Pause, Etcd, KubeProxy, CoreDNS, NetworkPolicy, MetricsServer, LocalStorage, Busybox string }

func imagesOf(cluster config.Cluster) images {
	release, _ := versions.ForVersion(cluster.KubernetesVersion) // a valid cluster's version is known
	addons := versions.AddonTags()
	// Another repository holds every image directly, as the mirrors that are filled for kubeadm hold CoreDNS.
	image := func(official, name, tag string) string {
		if cluster.ImageRepository != versions.DefaultImageRepository {
			official = cluster.ImageRepository
		}
		return official + "/" + name + ":" + tag
	}
	const kubernetes = versions.DefaultImageRepository
	return images{
		Pause:         image(kubernetes, "pause", release.Pause),
		Etcd:          image(kubernetes, "etcd", cluster.EtcdVersion()+"-0"),
		KubeProxy:     kubernetesImage(cluster, "kube-proxy"),
		CoreDNS:       image(kubernetes+"/coredns", "coredns", release.CoreDNS),
		NetworkPolicy: image(kubernetes+"/networking", "kube-network-policies", addons.NetworkPolicy),
		MetricsServer: image(kubernetes+"/metrics-server", "metrics-server", addons.MetricsServer),
		LocalStorage:  image("docker.io/rancher", "local-path-provisioner", addons.LocalStorage),
		Busybox:       image("docker.io/library", "busybox", addons.Busybox),
	}
}

func kubernetesImage(cluster config.Cluster, name string) string {
	return cluster.ImageRepository + "/" + name + ":v" + cluster.KubernetesVersion
}

// EtcdImage returns the image of the cluster's etcd.
func EtcdImage(cluster config.Cluster) string { return imagesOf(cluster).Etcd }

// PauseImage returns the image of the pods that run the host's bootlet.
func PauseImage(cluster config.Cluster) string { return imagesOf(cluster).Pause }

// Images lists the images that a cluster needs to start, in the order in which it needs them.
func Images(cluster config.Cluster) []string {
	all := imagesOf(cluster)
	list := []string{all.Pause}
	if cluster.Etcd.External == nil {
		list = append(list, all.Etcd)
	}
	for _, name := range names.ControlPlane() {
		list = append(list, kubernetesImage(cluster, name))
	}
	return append(list, WorkerImages(cluster)[1:]...)
}

// WorkerImages lists the images that any node may need, with pause first.
func WorkerImages(cluster config.Cluster) []string {
	all := imagesOf(cluster)
	list := []string{all.Pause}
	if !cluster.KubeProxy.Disabled {
		list = append(list, all.KubeProxy)
	}
	if !cluster.CoreDNS.Disabled {
		list = append(list, all.CoreDNS)
	}
	return list
}
