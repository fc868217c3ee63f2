package preflight

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// ownCNIConfig is the file that package podnet writes. A runtime uses the first file by name.
const ownCNIConfig = "10-bootlet.conflist"

// checkLeftovers fails if the host has another cluster's credentials, static pods or etcd data.
func (in *inspection) checkLeftovers(_ context.Context, f *findings) {
	if in.ownCluster {
		f.okIfEmpty("this host is already a node of this cluster")
		return
	}
	files := slices.DeleteFunc([]string{nodestate.CAFile, nodestate.AdminKubeconfig, nodestate.KubeletKubeconfig, nodestate.KubeletClientCert},
		func(file string) bool { return !in.exists(file) })
	// Other static pods, such as a balancer for the endpoint, are the user's to put there beforehand.
	for _, file := range in.listDir(nodestate.StaticPodDir) {
		pod := strings.TrimPrefix(strings.TrimSuffix(file, path.Ext(file)), names.TemporaryPrefix)
		if slices.Contains(names.ControlPlane(), pod) || (pod == "etcd" && in.cluster.Etcd.External == nil) {
			files = append(files, path.Join(nodestate.StaticPodDir, file))
		}
	}
	if len(files) > 0 {
		f.fail("this host has another cluster's files: "+strings.Join(files, ", "),
			"to carry on with that cluster, pass its --asset-dir; to destroy it, run bootlet reset")
	}
	if in.runsEtcd() && in.exists(nodestate.EtcdDataDir+"/member") {
		f.fail(nodestate.EtcdDataDir+" holds the data of another etcd", "move it away; bootlet reset removes it only if that etcd is bootlet's")
	}
	if !in.cluster.PodNetwork.Disabled {
		in.checkOtherNetworks(f)
	}
	f.okIfEmpty("none")
}

// checkOtherNetworks reports the CNI configs that the runtime would use instead of bootlet's, or until that is written.
func (in *inspection) checkOtherNetworks(f *findings) {
	const fix = "move the file away, or set podNetwork.disabled to use that network"
	for _, name := range in.listDir(nodestate.CNIConfDir) {
		file := path.Join(nodestate.CNIConfDir, name)
		switch {
		case !slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)):
		case name < ownCNIConfig:
			f.fail("the runtime would use the pod network of "+file+" instead of bootlet's", fix)
		case name > ownCNIConfig:
			f.warn("the first pods may join the network of "+file+" before bootlet's is there", fix)
		}
	}
}
