package recovery

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// installFiles installs the keys, settings and server list, and renders the temporary pods.
// Rendering from the cluster's CAs replaces each certificate that has expired or names another host.
func (r *recoverer) installFiles(ctx context.Context, _ *ui.Step) error {
	if err := r.copyKeysToWorkDir(); err != nil {
		return err
	}
	if err := assetdir.Rebuild(ctx, r.Node.Path(workDir), r.Cluster, time.Now()); err != nil {
		return err
	}
	if err := r.restoreBackupFiles(); err != nil {
		return err
	}
	if err := install.CopyCredentials(r.Node, r.Node.Path(workDir)); err != nil {
		return err
	}
	if r.Backup != "" || r.addressChanged() || r.oldSettings.Name != r.Settings.Name {
		if err := fsutil.Remove(r.Node.Path(nodestate.KubeletServerCert)); err != nil {
			return err
		}
	}
	servers := r.Node.Servers()
	if r.journal.Etcd != keepEtcd {
		servers.Addresses = nil
	}
	servers.Local, servers.Endpoint = true, r.Cluster.Endpoint
	if err := errors.Join(r.Node.ServersFile().Write(servers), r.writeStaticPods()); err != nil {
		return err
	}
	if r.Node.ProvenKubelets().IsLast(r.kubelet.ID()) {
		return r.Node.SettingsFile().Write(r.Settings)
	}
	return r.WriteNodeState(ctx, r.kubelet)
}

// copyKeysToWorkDir makes workDir anew, with the backup's keys or else the host's.
func (r *recoverer) copyKeysToWorkDir() error {
	keys := r.Node.Path(workDir, assetdir.TLSDir)
	if err := errors.Join(os.RemoveAll(r.Node.Path(workDir)), fsutil.MkdirAll(r.Node.Path(workDir), 0o700)); err != nil {
		return err
	}
	if r.Backup == "" {
		return copyTree(r.Node.Path(nodestate.PKIDir), keys)
	}
	var errs []error
	for path, content := range r.contents.Files {
		// If the keys were rotated after the backup, the running pods have tokens of the host's key.
		if path == "pki/"+pki.AcceptedKeysFile && !r.state.OtherCluster {
			own, _ := os.ReadFile(r.Node.Path(r.journal.replacedDir(), "kubernetes", path)) // a blank host has none
			content = pki.JoinKeys(content, own)
		}
		if below, isKey := strings.CutPrefix(path, "pki/"); isKey {
			errs = append(errs, fsutil.WriteFile(filepath.Join(keys, below), content, 0o600))
		}
	}
	return errors.Join(errs...)
}

// restoreBackupFiles writes the backup's files other than keys, and deletes the host's keys, which may be of a later CA.
// copyHostFiles has kept them.
func (r *recoverer) restoreBackupFiles() error {
	if r.Backup == "" {
		return nil
	}
	errs := []error{filepath.WalkDir(r.Node.Path(nodestate.PKIDir), func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.IsDir() {
			return nil
		}
		return fsutil.Remove(path)
	})}
	for path, content := range r.contents.Files {
		if !strings.HasPrefix(path, "pki/") {
			errs = append(errs, fsutil.WriteFile(r.Node.Path(nodestate.KubernetesDir, path), content, 0o600))
		}
	}
	return errors.Join(errs...)
}

// writeStaticPods replaces the static pods that were rendered in workDir with those of the chosen specs.
func (r *recoverer) writeStaticPods() error {
	write := func(name string, etcdPod []byte, err error) error {
		if err != nil {
			return err
		}
		return fsutil.WriteFile(r.Node.Path(workDir, manifest.BootstrapDir, name+".yaml"), etcdPod, 0o600)
	}
	// Each attempt gets pods with new UIDs, so that they do not inherit the back-off of the last attempt's.
	attempt := r.stoppedAt.UTC().Format(time.RFC3339Nano)
	var errs []error
	if !r.state.ExternalEtcd {
		// A member that has its data ignores this flag.
		cluster := r.Cluster
		cluster.Etcd.ExtraArgs = slices.Concat(cluster.Etcd.ExtraArgs, []string{"--initial-cluster-token=" + attempt})
		manifest, err := install.ExistingEtcdPod(cluster)
		errs = append(errs, write("etcd", manifest, err))
	}
	for name, s := range r.specs {
		set := s.set.DeepCopy()
		metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, "bootlet.io/attempt", attempt)
		manifest, err := manifest.TemporaryPod(set, r.Cluster)
		errs = append(errs, write(names.TemporaryPrefix+name, manifest, err))
	}
	return errors.Join(errs...)
}
