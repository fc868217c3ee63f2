package checkpointer

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

func TestAnImageThatTheKubeletWouldPullAgainIsNotCheckpointed(t *testing.T) {
	const (
		id, image = "sha256:1234", "example.com:5000/app@sha256:5678"
		bySecret  = `{"credentialMapping": {"example.com:5000/app": {"kubernetesSecrets": [{"name": "pull"}]}}}`
		byNode    = `{"credentialMapping": {"example.com:5000/app": {"nodePodsAccessible": true}}}`
		otherName = `{"credentialMapping": {"app": {"nodePodsAccessible": true}}}`
		allowlist = `{"imagePullCredentialsVerificationPolicy": "NeverVerifyAllowlistedImages", "preloadedImagesVerificationAllowlist": [%q]}`
	)
	for name, c := range map[string]struct {
		version, flag, config, record string
		refused                       bool
	}{
		"pulled with a secret":        {version: "1.35.12", record: bySecret, refused: true},
		"pulled for every pod":        {version: "1.35.12", record: byNode},
		"pulled under another name":   {version: "1.35.12", record: otherName, refused: true},
		"a damaged record":            {version: "1.37.2", record: "{", refused: true},
		"loaded before the kubelet":   {version: "1.35.12"},
		"a kubelet that does not ask": {version: "1.34.3", record: bySecret},
		"the gate on by its config": {
			version: "1.34.3", config: `{"featureGates": {"KubeletEnsureSecretPulledImages": true}}`, record: bySecret, refused: true,
		},
		"the gate off by its flag": {version: "1.35.12", flag: "--feature-gates=KubeletEnsureSecretPulledImages=false", record: bySecret},
		"a policy that never verifies": {
			version: "1.35.12", config: `{"imagePullCredentialsVerificationPolicy": "NeverVerify"}`, record: bySecret,
		},
		"one that always does": {version: "1.35.12", config: `{"imagePullCredentialsVerificationPolicy": "AlwaysVerify"}`, refused: true},
		"on the allowlist":     {version: "1.35.12", config: fmt.Sprintf(allowlist, "example.com:5000/*"), record: bySecret},
		"off the allowlist":    {version: "1.35.12", config: fmt.Sprintf(allowlist, "example.com:5000/other"), refused: true},
	} {
		root := t.TempDir()
		if c.record != "" {
			path := filepath.Join(root, "image_manager", "pulled", fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(id))))
			if err := fsutil.WriteFile(path, []byte(c.record), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		err := checkPullRecord(root, nodestate.Revision{Version: c.version, Args: []string{c.flag}, Config: []byte(c.config)}, image, id)
		if (err != nil) != c.refused || podcopy.IsUnsupported(err) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
