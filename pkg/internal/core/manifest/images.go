package manifest

import (
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

// images holds the images that the templates name, other than those of the three control-plane DaemonSets.
type images struct{ Pause, Etcd, KubeProxy, CoreDNS string }

func imagesOf(cluster config.Cluster) images {
	release, _ := versions.ForVersion(cluster.KubernetesVersion) // a valid cluster's version is known
	repository := cluster.ImageRepository + "/"
	// Mirrors that are filled for kubeadm hold CoreDNS without its directory.
	coreDNS := "coredns:"
	if cluster.ImageRepository == versions.DefaultImageRepository {
		coreDNS = "coredns/coredns:"
	}
	return images{
		Pause:     repository + "pause:" + release.Pause,
		Etcd:      repository + "etcd:" + release.Etcd,
		KubeProxy: kubernetesImage(cluster, "kube-proxy"),
		CoreDNS:   repository + coreDNS + release.CoreDNS,
	}
}

func kubernetesImage(cluster config.Cluster, name string) string {
	return cluster.ImageRepository + "/" + name + ":v" + cluster.KubernetesVersion
}

// PauseImage returns the image of the pods that run the host's bootlet.
func PauseImage(cluster config.Cluster) string { return imagesOf(cluster).Pause }

// Images lists every image that the cluster needs, in the order in which it needs them.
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
