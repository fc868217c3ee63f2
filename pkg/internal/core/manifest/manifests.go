package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path"

	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

const header = "# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.\n"

// Files returns bootstrap-manifests/ and manifests/.
func Files(cluster config.Cluster, ca []byte) ([]File, error) {
	files, err := controlPlaneFiles(cluster)
	problems := []error{err}
	wanted := []string{
		"access.yaml", "api-endpoints.yaml", "bootlet-controller.yaml", "controller-access.yaml", "joining.yaml", "kubelet.yaml",
		"operations.yaml", "settings.yaml",
	}
	if !cluster.KubeProxy.Disabled {
		wanted = append(wanted, "kube-proxy.yaml")
	}
	if !cluster.CoreDNS.Disabled {
		wanted = append(wanted, "coredns.yaml")
	}
	for _, name := range wanted {
		data, err := Fill(name, struct {
			values
			CA      string
			Adopted bool
		}{values{cluster}, base64.StdEncoding.EncodeToString(ca), false})
		problems = append(problems, err)
		files = append(files, manifestFile(ManifestsDir, name, data))
	}
	return files, errors.Join(append(problems, checkSizes(cluster, files))...)
}

// File is one manifest, with its path in an asset directory.
type File struct {
	Path string
	Data []byte
}

func manifestFile(dir, name string, data []byte) File {
	return File{path.Join(dir, name), append([]byte(header), data...)}
}

func decode[T any](template string, with any) (object T, err error) {
	data, err := Fill(template, with)
	if err != nil {
		return object, err
	}
	if err := yaml.UnmarshalStrict(data, &object); err != nil {
		return object, fmt.Errorf("template %s: %w", template, err)
	}
	return object, nil
}

// The directories of an asset directory that hold manifests.
const (
	BootstrapDir = "bootstrap-manifests"
	ManifestsDir = "manifests"
)
