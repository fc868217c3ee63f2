package drill

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// The entries of nodestate.DrillDir, which each container has at inside.
const (
	inside       = "/drill/"
	snapshotFile = "snapshot.db"
	filesDir     = "kubernetes"
	keysDir      = "keys"
	// copiesOfSnapshot is how often the snapshot is on the disk while it is restored.
	copiesOfSnapshot = 2
)

const ca, cert, key = inside + keysDir + "/ca.crt", inside + keysDir + "/client.crt", inside + keysDir + "/client.key"

// ports are on loopback.
type ports struct{ etcd, peer, api int }

func loopbackURL(port int) string { return fmt.Sprint("https://127.0.0.1:", port) }

func freePorts(ctx context.Context) (p ports, err error) {
	for _, port := range []*int{&p.etcd, &p.peer, &p.api} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return p, err
		}
		defer func() { _ = listener.Close() }()
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return p, nil
}

// writeCertificates makes a CA, and one certificate for both servers and their clients. The CA's key is not kept, so no credential
// of the real cluster works in the drill, and none of the drill's in the real cluster.
func writeCertificates(dir string) error {
	caKey, err := pki.NewKey()
	if err != nil {
		return err
	}
	const lifetime = 24 * time.Hour
	authority, err := pki.NewAuthority("bootlet-drill", caKey, time.Now(), lifetime)
	if err != nil {
		return err
	}
	profile := pki.Client("bootlet:drill", "system:masters")
	profile.Hosts, profile.Usages = []string{"127.0.0.1"}, append(profile.Usages, x509.ExtKeyUsageServerAuth)
	pair, err := authority.Issue(nil, profile, time.Now(), lifetime)
	for name, content := range map[string][]byte{"ca.crt": authority.Cert, "client.crt": pair.Cert, "client.key": pair.Key} {
		err = errors.Join(err, fsutil.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return err
}

func (d *drill) job(image string, command ...string) cri.Job {
	return cri.Job{Image: image, Command: command, LogDir: d.path(), Mounts: []*runtimeapi.Mount{{HostPath: d.path(), ContainerPath: inside}}}
}

// memberFlags are those that the restore and etcd must agree on.
func (d *drill) memberFlags() []string {
	peer := loopbackURL(d.ports.peer)
	return []string{
		"--data-dir=" + inside + "data", "--name=drill", "--initial-cluster=drill=" + peer, "--initial-advertise-peer-urls=" + peer,
	}
}

func (d *drill) restoreJob() cri.Job {
	command := append([]string{"etcdutl", "snapshot", "restore", inside + snapshotFile}, d.memberFlags()...)
	return d.job(manifest.EtcdImage(d.contents.Cluster), command...)
}

func (d *drill) etcdJob() cri.Job {
	clients := loopbackURL(d.ports.etcd)
	return d.job(manifest.EtcdImage(d.contents.Cluster), slices.Concat([]string{"etcd"}, d.memberFlags(), []string{
		"--listen-client-urls=" + clients, "--advertise-client-urls=" + clients, "--listen-peer-urls=" + loopbackURL(d.ports.peer),
		"--client-cert-auth", "--trusted-ca-file=" + ca, "--cert-file=" + cert, "--key-file=" + key,
		"--peer-client-cert-auth", "--peer-trusted-ca-file=" + ca, "--peer-cert-file=" + cert, "--peer-key-file=" + key,
		// The backup may be larger than the default quota, and the API server writes at its start.
		"--quota-backend-bytes=-1",
	})...)
}

// apiServerOf returns the API server's container as the backed-up cluster had it. Its version is the one that reads the data, also if
// the backup is from the middle of an upgrade.
func apiServerOf(contents backup.Contents) corev1.Container {
	for _, set := range contents.DaemonSets {
		if containers := set.Spec.Template.Spec.Containers; set.Name == names.APIServer && len(containers) > 0 {
			return containers[0]
		}
	}
	rendered, _ := manifest.DaemonSets(contents.Cluster) // a backup's settings have been rendered before
	if set := rendered[names.APIServer]; set != nil {
		return set.Spec.Template.Spec.Containers[0]
	}
	return corev1.Container{}
}

// apiServerJob keeps only those of the cluster's flags that say how its data is stored. It calls no webhook, accepts no token, and
// publishes no address.
func (d *drill) apiServerJob() cri.Job {
	own, cluster := apiServerOf(d.contents), d.contents.Cluster
	job := d.job(own.Image, names.APIServer,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", d.ports.api), "--advertise-address="+cluster.AdvertiseAddress(),
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--client-ca-file="+ca, "--anonymous-auth=false",
		"--authorization-mode=RBAC", "--etcd-servers="+loopbackURL(d.ports.etcd), "--etcd-cafile="+ca, "--etcd-certfile="+cert,
		"--etcd-keyfile="+key, "--service-account-issuer=https://drill.invalid", "--service-account-key-file="+key,
		"--service-account-signing-key-file="+key, "--endpoint-reconciler-type=none", "--watch-cache=false", "--profiling=false",
		"--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy")
	flags := cmdline.Flags(slices.Concat(own.Command, own.Args))
	for _, name := range []string{"encryption-provider-config", "etcd-prefix", "service-cluster-ip-range", "emulated-version"} {
		if value, given := flags.Get(name); given {
			job.Command = append(job.Command, "--"+name+"="+cmdline.Expand(value, nil))
		}
	}
	job.Mounts = append(job.Mounts, &runtimeapi.Mount{HostPath: d.path(filesDir), ContainerPath: nodestate.KubernetesDir})
	// One of these may hold the user's own encryption config, or the socket of a KMS plugin.
	// A backup is not signed, so it gets only those of the host's paths that this node gives its own API server.
	live, _ := d.node.Cluster() // another host gives none
	for _, volume := range cluster.APIServer.ExtraVolumes {
		source := volume.HostPath
		if below, inBackup := strings.CutPrefix(source, nodestate.KubernetesDir+"/"); inBackup {
			source = d.path(filesDir, below)
		} else if !slices.Contains(live.APIServer.ExtraVolumes, volume) {
			continue
		}
		if fsutil.Exists(source) && source != d.path(filesDir, strings.TrimPrefix(volume.ContainerPath(), nodestate.KubernetesDir)) {
			job.Mounts = append(job.Mounts, &runtimeapi.Mount{HostPath: source, ContainerPath: volume.ContainerPath(), Readonly: true})
		}
	}
	return job
}
