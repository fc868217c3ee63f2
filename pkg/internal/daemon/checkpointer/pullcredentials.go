package checkpointer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
)

// checkPullCredentials refuses images that the kubelet would pull again before it starts a static pod, which can name no
// pull secret. It uses the settings of the proven kubelet, which is the one that runs after a boot.
func (c *checkpointer) checkPullCredentials(ctx context.Context, images []string) error {
	proven, found := c.Node.ProvenKubelets().Last()
	if !found {
		return nil // the agent's repair job reports a lost file
	}
	for _, image := range images {
		present, err := c.lookUpImage(ctx, image)
		if err != nil {
			return err
		}
		if err := checkPullRecord(nodestate.KubeletRoot, proven, image, present.GetId()); err != nil {
			return err
		}
	}
	return nil
}

// checkPullRecord refuses an image that the kubelet would pull again for a pod with no pull secret. It reads the
// kubelet's record of which credentials have pulled that image ID under which name.
func checkPullRecord(kubeletRoot string, kubelet nodestate.Revision, image, imageID string) error {
	name := fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(imageID)))
	text, err := os.ReadFile(filepath.Join(kubeletRoot, "image_manager", "pulled", name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	repository, _ := names.SplitImage(image)
	var record kubeletv1beta1.ImagePulledRecord
	_ = json.Unmarshal(text, &record) // for a record that it cannot read, the kubelet pulls again too
	settings := kubeletconfig.Settings{Flags: kubelet.Args, Config: kubelet.Config}
	verifies := settings.VerifiesPullCredentials(kubelet.Version, repository, err == nil)
	if !verifies || record.CredentialMapping[repository].NodePodsAccessible {
		return nil
	}
	return podcopy.Unsupportedf("the kubelet would pull %s again for a pod that has no pull secret: give the node its own credentials "+
		"for that registry and delete the pod, or set the kubelet's imagePullCredentialsVerificationPolicy to NeverVerify", repository)
}

// kubeletStamp returns a value that changes when another kubelet is proven, which may have another policy for pulled images.
func (c *checkpointer) kubeletStamp() string {
	file := c.Node.ProvenKubeletsFile()
	info, err := os.Stat(filepath.Join(file.Dir[0], file.Name))
	if err != nil {
		return ""
	}
	return info.ModTime().String()
}
