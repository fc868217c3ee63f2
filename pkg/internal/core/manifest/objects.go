package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// Objects returns all that manifests/ would hold for a defaulted and valid cluster, whose CA certificate is ca.
func Objects(cluster config.Cluster, ca []byte) ([]*unstructured.Unstructured, error) {
	files, err := Files(cluster, ca)
	if err != nil {
		return nil, err
	}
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
