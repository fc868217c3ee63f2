package install

import (
	"errors"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// maxCABundle is many times the size of any distribution's bundle.
const maxCABundle = 16 << 20

// WriteControlPlaneFiles writes the files that the control plane's pods read beside their keys: the audit policy, the Pod Security
// defaults and the host's CA certificates. It leaves a file that is right as it is.
func WriteControlPlaneFiles(node nodestate.Node) error {
	files := map[string][]byte{
		"audit-policy.yaml": assets.MustRead("audit-policy.yaml"), "admission.yaml": assets.MustRead("admission.yaml"),
		"ca-certificates/host.crt": hostCAs(node),
	}
	var problems []error
	for name, content := range files {
		problems = append(problems, fsutil.WriteFile(node.Path(nodestate.ControlPlaneFilesDir, name), content, 0o600))
	}
	return errors.Join(problems...)
}

// hostCAs returns the host's bundle of CA certificates, or nothing. Pods get a copy, since each distribution keeps it elsewhere,
// behind links, and one DaemonSet serves them all.
func hostCAs(node nodestate.Node) []byte {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem",
	} {
		if content, err := fsutil.ReadFile(node.Path(path), maxCABundle); err == nil {
			return content
		}
	}
	return nil
}
