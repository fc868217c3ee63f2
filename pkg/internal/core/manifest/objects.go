package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// Objects renders all objects of manifests/ for a defaulted and valid cluster, whose CA certificate is ca.
func Objects(cluster config.Cluster, ca []byte) ([]*unstructured.Unstructured, error) {
	files, err := Files(cluster, ca)
	if err != nil {
		return nil, err
	}
	return objectsIn(files)
}

// ObjectsOfAddon renders the objects of kube-proxy or CoreDNS, also if the cluster leaves that out.
func ObjectsOfAddon(cluster config.Cluster, name string) ([]*unstructured.Unstructured, error) {
	cluster.KubeProxy.Disabled, cluster.CoreDNS.Disabled = false, false
	files, err := Files(cluster, nil)
	if err != nil {
		return nil, err
	}
	return objectsIn(slices.DeleteFunc(files, func(f File) bool { return path.Base(f.Path) != name+".yaml" }))
}

// objectsIn decodes those of the files that belong in manifests/.
func objectsIn(files []File) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, f := range files {
		if path.Dir(f.Path) != ManifestsDir {
			continue
		}
		for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(f.Data)); ; {
			var object *unstructured.Unstructured
			if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", f.Path, err)
			}
			// A document may hold only comments.
			if object != nil {
				all = append(all, object)
			}
		}
	}
	return all, nil
}

// DaemonSets renders the DaemonSets of a defaulted and valid cluster, and returns them by name.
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
