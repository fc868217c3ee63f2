package manifest

import (
	"encoding/json"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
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
		return fmt.Errorf("the cluster's settings would be larger than a Secret's limit of %d MiB\n%s", corev1.MaxSecretSize>>20, advice)
	}
	for _, f := range files {
		limit := maxManifestSize
		if path.Dir(f.Path) == BootstrapDir {
			limit = maxStaticPodSize
		}
		if len(f.Data) > limit {
			return fmt.Errorf("%s would be larger than the limit of %d MiB\n%s", f.Path, limit>>20, advice)
		}
	}
	return nil
}
