package manifest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const header = "# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.\n"

// Files renders the files of bootstrap-manifests/ and manifests/ for a cluster whose CA certificate is ca.
func Files(cluster config.Cluster, ca []byte) ([]File, error) {
	files, err := controlPlaneFiles(cluster)
	problems := []error{err}
	wanted := []string{
		"access.yaml", "api-endpoints.yaml", "bootlet-controller.yaml", "controller-access.yaml", "joining.yaml", "kubelet.yaml",
		"operations.yaml", "probe-access.yaml", "settings.yaml",
	}
	if !cluster.KubeProxy.Disabled {
		wanted = append(wanted, "kube-proxy.yaml")
	}
	if !cluster.CoreDNS.Disabled {
		wanted = append(wanted, "coredns.yaml")
	}
	for _, name := range append(wanted, addonFiles(cluster)...) {
		data, err := Fill(name, struct {
			templateData
			CA      string
			Adopted bool
		}{templateData{cluster}, base64.StdEncoding.EncodeToString(ca), false})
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

// decodeTemplate fills in a template, and decodes the resulting YAML strictly.
func decodeTemplate[T any](template string, with any) (object T, err error) {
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

const (
	// maxStaticPodSize is the most that bootlet reads back of a static pod's manifest.
	maxStaticPodSize = 1 << 20
	// maxManifestSize keeps each object well within what package apply and the API server take.
	maxManifestSize = 2 << 20
)

// checkSizes refuses a cluster whose files bootlet or the API server would not read. Aliases and escapes
// can make them many times larger than the Cluster file.
func checkSizes(cluster config.Cluster, files []File) error {
	const advice = "shorten the flags, lists and configs in the Cluster file; an alias counts each time that it is used"
	settings, err := json.Marshal(cluster)
	if err != nil {
		return err
	}
	if len(settings) > corev1.MaxSecretSize {
		return hint.Errorf("the cluster's settings would be larger than a Secret's limit of %d MiB", corev1.MaxSecretSize>>20).Fix(advice)
	}
	for _, f := range files {
		limit := maxManifestSize
		if path.Dir(f.Path) == BootstrapDir {
			limit = maxStaticPodSize
		}
		if len(f.Data) > limit {
			return hint.Errorf("%s would be larger than the limit of %d MiB", f.Path, limit>>20).Fix(advice)
		}
	}
	return nil
}
