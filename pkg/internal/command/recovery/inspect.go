package recovery

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	queryTimeout = 3 * time.Second
)

// inspect reads the input, the host and the state of etcd, and chooses the recovery. It changes none of the host's files.
func (r *recoverer) inspect(ctx context.Context, step *ui.Step) (err error) {
	f := &r.state
	setup, setupErr := r.Node.Setup()
	settings, _ := r.Node.Settings()             // a blank host has none
	f.Unfinished, _ = journalFile(r.Node).Read() // nor has one with no recovery under way
	f.QuorumLost = r.QuorumLost
	f.Repoint = len(r.Servers) > 0
	f.Adopted = host.OriginOf(r.Node) == host.Adopted
	f.StandDown = r.Node.StandDown()
	f.Worker = r.Backup == "" && f.Unfinished.ID == "" && setup.Role() == nodestate.Worker
	f.ControlPlane = setup.IsFinishedControlPlane()
	own := setup.Cluster
	if f.Unfinished.ID != "" && (!f.Unfinished.Pivoted || setup.Phase != nodestate.Finished) {
		own = f.Unfinished.Cluster
	}
	base := own
	var inBackup etcd.MemberScanner
	given := r.Backup
	if given != "" {
		if f.Unfinished.Given == given {
			r.Backup = f.Unfinished.Chosen
		} else if r.Backup, err = r.Buckets.Choose(ctx, given); err != nil {
			return err
		}
		step.SetActivity("checking " + r.Backup)
		if r.contents, err = r.Buckets.Read(ctx, r.Backup, r.Keys, &inBackup); err != nil {
			return err
		}
		if err := checkChosenBackup(given, r.Backup, r.contents.Manifest); err != nil {
			return err
		}
		base = r.contents.Cluster
		f.Backup = r.contents.Digest
		f.OtherCluster = r.isOtherClustersBackup(own)
	} else if setupErr != nil && f.Unfinished.ID == "" {
		return hint.Wrap(setupErr).Fix("or give a backup with --backup")
	}
	f.HasKeys = fsutil.TargetExists(r.Node.Path(nodestate.PKIDir, "ca.key")) && fsutil.TargetExists(r.Node.Path(nodestate.PKIDir, "sa.key"))
	f.HasData = fsutil.TargetExists(r.Node.Path(nodestate.EtcdMemberDir + "/wal"))
	f.ExternalEtcd = base.Etcd.External != nil
	if !f.ExternalEtcd && !f.Worker {
		if r.otherServers, err = r.knownServers(append(inBackup.Addresses, r.contents.Address)); err != nil {
			return err
		}
		if err := r.probeServers(ctx, r.otherServers); err != nil {
			return err
		}
	}
	if r.journal, err = decide(*f, time.Now().UTC().Format("20060102T150405Z")); err != nil {
		return err
	}
	// A recovery may be onto another network, and must not fail for that.
	if address, err := netip.ParseAddr(base.VirtualIP); err == nil && !f.Worker && !linux.IsOnLink(address) {
		step.Warn("this host is not on the link of the virtual address " + base.VirtualIP + ", so it will not serve there; " +
			"set virtualIP anew with 'bootlet upgrade --config'")
		base.VirtualIP = ""
	}
	cluster, err := r.resolveCluster(base, own.Node)
	if err != nil {
		return err
	}
	r.journal.Cluster, r.journal.Given, r.journal.Chosen = cluster, given, r.Backup
	if f.Worker {
		return r.inspectWorker(ctx, cluster, settings)
	}
	return r.inspectControlPlane(ctx, step, settings, own.Kind != "")
}

// isOtherClustersBackup reports whether the backup is of another cluster than this host's.
// It compares the keys or, if the host has lost them, the cluster's name.
func (r *recoverer) isOtherClustersBackup(own config.Cluster) bool {
	files, keys := r.contents.Files, assetdir.TokenKeys(r.Node.Path(nodestate.PKIDir))
	ca, _ := os.ReadFile(r.Node.Path(nodestate.CAFile)) // a host may have lost it
	backupKeys := pki.JoinKeys(files["pki/"+pki.AcceptedKeysFile], files["pki/"+pki.RetiredKeysFile])
	if pki.ShareKey(keys, backupKeys) || ca != nil && bytes.Equal(ca, files["pki/ca.crt"]) {
		return false
	}
	return len(keys)+len(ca) > 0 || own.Kind != "" && own.Name != r.contents.Cluster.Name
}

// resolveCluster applies the flags to base. A node keeps its name, and its addresses if it still has them. A blank host's are detected.
func (r *recoverer) resolveCluster(base config.Cluster, own config.Node) (config.Cluster, error) {
	if own.Name != "" {
		base.Node = own
	} else {
		base.Node.Name, base.Node.Addresses, base.Node.RuntimeSocket = "", nil, ""
	}
	if present, moved := (nodestate.Settings{Addresses: base.Node.Addresses}).AddressesChanged(); moved {
		base.Node.Addresses = present
	}
	r.Sources.Base = base
	cluster, err := r.Sources.Resolve()
	if err == nil && r.journal.Etcd == keepEtcd && r.Backup == "" && cluster.Node.Name != own.Name {
		err = hint.Errorf("this host is node %s, and only a recovery from a backup or a lost quorum can rename it", own.Name).
			Fix("leave --node-name out")
	}
	if etcd := cluster.Etcd.External; etcd != nil {
		etcd.CAFile, etcd.CertFile, etcd.KeyFile = assetdir.ExternalEtcdFiles(r.Node.Path(workDir))
	}
	return cluster, err
}

// inspectControlPlane runs the checks for a control-plane node, and chooses the specs. known says that the host has been a node before.
func (r *recoverer) inspectControlPlane(ctx context.Context, step *ui.Step, settings nodestate.Settings, known bool) error {
	role := preflight.ControlPlane
	if known {
		role = preflight.Returning
	}
	r.oldSettings = settings
	if err := r.Preflight(ctx, step, r.journal.Cluster, role, r.contents.Files["pki/ca.crt"]); err != nil {
		return err
	}
	if r.Backup == "" && settings.Name != "" {
		// The kubelet's checkpoint was proven with these.
		settings.Name, settings.Addresses = r.Settings.Name, r.Settings.Addresses
		r.Settings = settings
	}
	return errors.Join(r.UseBundle(ctx, r.FromBundle, manifest.Images(r.Cluster)), r.checkDiskSpace(), r.checkVolumes(), r.chooseSpecs(ctx))
}

// checkDiskSpace fails if etcd's disk has no room for both the snapshot and the data that is restored from it.
func (r *recoverer) checkDiskSpace() error {
	size := r.contents.SnapshotSize
	if info, err := os.Stat(r.Node.Path(nodestate.EtcdMemberDir + "/snap/db")); err == nil && r.journal.Etcd == fromSurvivor {
		size = info.Size()
	}
	volume, err := fsutil.VolumeOf(r.Node.Path(nodestate.EtcdDataDir))
	if !r.journal.replacesEtcd() || err != nil {
		return nil
	}
	if free := int64(volume.Free); free < 2*size {
		return hint.Errorf("restoring etcd takes %d MiB in %s, and %d MiB are free", 2*size>>20, nodestate.EtcdDataDir, free>>20).
			Fix("make room there")
	}
	return nil
}

// checkVolumes fails if a component mounts a read-only host path that neither the host nor the backup has.
func (r *recoverer) checkVolumes() error {
	var problems []error
	c := r.Cluster
	volumes := slices.Concat(c.APIServer.ExtraVolumes, c.ControllerManager.ExtraVolumes, c.Scheduler.ExtraVolumes, c.Etcd.ExtraVolumes)
	for _, volume := range volumes {
		inBackup := strings.HasPrefix(volume.HostPath, nodestate.KubernetesDir+"/")
		if r.Backup != "" && volume.ReadOnly && !inBackup && !fsutil.TargetExists(volume.HostPath) {
			problems = append(problems, hint.Errorf("the control plane reads %s, which is in no backup and not on this host", volume.HostPath).
				Fix("put it there first"))
		}
	}
	return errors.Join(problems...)
}

// refuseUnusedFlags refuses the node's settings on the command line that this kind of recovery would not apply.
func (r *recoverer) refuseUnusedFlags() error {
	base, wanted := r.Sources.Base, r.Cluster
	// The node's settings are written anew only from a backup, and a Node gets taints only when it is made.
	keepsSettings := r.Backup == "" && r.oldSettings.Name != ""
	keepsNode := wanted.Node.Name == base.Node.Name || wanted.Node.Name == r.contents.Cluster.Node.Name
	var problems []error
	for _, flag := range r.Sources.Flags {
		refuse := func(why, fix string) {
			problems = append(problems, hint.Errorf("%s: %s", flag.Origin, why).Fix("%s", fix))
		}
		switch {
		case flag.Field == "node.labels" && keepsSettings && !maps.Equal(wanted.Node.Labels, r.oldSettings.Labels):
			refuse("this recovery keeps the node's labels", "leave it out, and use 'kubectl label node' afterwards")
		case flag.Field == "node.taints" && (keepsSettings || keepsNode) && !reflect.DeepEqual(wanted.Node.Taints, base.Node.Taints):
			refuse("this recovery keeps the node's taints", "leave it out, and use 'kubectl taint node' afterwards")
		case flag.Field == "node.runtimeSocket" && keepsSettings && wanted.Node.RuntimeSocket != r.oldSettings.RuntimeSocket:
			refuse("this recovery keeps the node on the runtime at "+r.oldSettings.RuntimeSocket, "leave it out")
		case flag.Field == "releaseURL" && r.state.Worker && wanted.ReleaseURL != r.oldSettings.ReleaseURL:
			refuse("the recovery of a worker downloads nothing", "leave it out; to change the URL, run 'bootlet join' again with it")
		}
	}
	return errors.Join(problems...)
}

// checkChosenBackup refuses a backup that was chosen as the newest of given, if its etcd member had no leader. A node that is cut off
// goes on saving its old data under new names.
func checkChosenBackup(given, chosen string, found backup.Manifest) error {
	if given == chosen || !found.Leaderless {
		return nil
	}
	return hint.Errorf("the newest backup, %s, is from an etcd member with no leader, so an older one may hold more", chosen).
		Fix("compare their revisions with 'bootlet backup verify', and give --backup the one that you want")
}
