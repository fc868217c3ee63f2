package manifest

import (
	"encoding/json"
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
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
