package manifest

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// DaemonSets returns, by name, those that manifests/ would hold for a defaulted and valid cluster.
func DaemonSets(cluster config.Cluster) (map[string]*appsv1.DaemonSet, error) {
	objects, err := Objects(cluster, nil)
	if err != nil {
		return nil, err
	}
	sets := map[string]*appsv1.DaemonSet{}
	for _, object := range objects {
		if object.GetKind() != "DaemonSet" {
			continue
		}
		set := new(appsv1.DaemonSet)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, set); err != nil {
			return nil, err
		}
		sets[set.Name] = set
	}
	return sets, nil
}
