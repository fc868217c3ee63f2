package recovery

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// describePlan returns the text that the user confirms: what was found, and what the recovery will do.
func (r *recoverer) describePlan() string {
	if len(r.repairs) > 0 {
		return r.describeRepairs()
	}
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	own := fmt.Sprintf("%s at %s", r.Settings.Name, strings.Join(r.Settings.Addresses, " and "))
	if r.journal.ID != "" && r.journal.ID == r.state.Unfinished.ID {
		say("This continues the recovery of %s, which was interrupted.", r.journal.ID)
	}
	if r.addressChanged() {
		say("This node's address has changed from %s to %s.",
			strings.Join(r.oldSettings.Addresses, " and "), strings.Join(r.Settings.Addresses, " and "))
	}
	if r.state.Worker {
		say("This host is the worker %s. Its API server answers at %s. Its pods keep running.", own, r.Admin.Host)
		return text.String()
	}
	if r.Backup != "" {
		b := r.contents
		say("The backup is of cluster %s, Kubernetes %s, made on %s at %s on %s.",
			b.ClusterName, b.KubernetesVersion, b.Node, b.Address, b.Created.UTC().Format(time.RFC3339))
		say("It is read from %s.", ui.SafeLine(r.Backup))
		for _, warning := range b.Warnings {
			say("Warning: %s.", ui.SafeLine(warning))
		}
	}
	say("This host will serve cluster %s as %s.", r.Cluster.Name, own)
	switch {
	case r.journal.Etcd == fromBackup:
		say("etcd goes back to the backup: what was written since is no longer in the cluster.")
	case r.journal.Etcd == fromSurvivor:
		say("etcd continues with this member's data: writes that only the others had are lost.")
	case r.state.ExternalEtcd:
		say("etcd is external, and stays as it is.")
	default:
		say("etcd's data is here, and stays as it is.")
	}
	if r.journal.Etcd != keepEtcd {
		say("Every other control-plane node leaves the cluster, and stops its control plane when it can reach this host.")
	}
	for _, s := range r.state.Others {
		if s.State == etcd.Unreachable && r.journal.replacesEtcd() {
			say("No etcd answers at %s. If that node is only cut off from this host, what it continues to write is lost too.", s.Address)
		}
	}
	for _, address := range r.AssumeGone {
		say("%s is assumed to be gone, and was not probed.", address)
	}
	for _, name := range names.ControlPlane() {
		say("%s comes from %s.", name, r.specs[name].origin)
	}
	say("What is replaced is kept in %s.", r.describeReplacedDirs())
	return text.String()
}

func (r *recoverer) addressChanged() bool {
	return r.oldSettings.Name != "" && !slices.Equal(r.oldSettings.Addresses, r.Settings.Addresses)
}

// describeReplacedDirs names the directories that keep what the recovery replaces.
func (r *recoverer) describeReplacedDirs() string {
	if r.journal.Etcd != keepEtcd && (r.state.HasData || r.Node.Has(r.journal.replacedEtcdDir())) {
		return r.journal.replacedDir() + " and " + r.journal.replacedEtcdDir()
	}
	return r.journal.replacedDir()
}

// summary returns the text that is shown after a recovery, with what the user still has to do.
func (r *recoverer) summary() string {
	if r.state.Worker {
		return fmt.Sprintf("Node %s is back in its cluster.\n", r.Settings.Name)
	}
	if len(r.repairs) > 0 {
		return fmt.Sprintf("Cluster %s has bootlet's objects again.\n", r.Cluster.Name)
	}
	text := fmt.Sprintf("Cluster %s is back. What was replaced is in %s.\n", r.Cluster.Name, r.describeReplacedDirs())
	address := r.Cluster.AdvertiseAddress()
	switch elsewhere := r.apiHasMoved(); {
	case elsewhere && r.Cluster.Endpoint != "":
		text += fmt.Sprintf("Make sure that %s forwards to %s.\n", r.Cluster.Endpoint, address)
	case elsewhere:
		text += fmt.Sprintf("The API has moved. Fetch %s again, and on each worker that is not Ready, run:\n\n  bootlet recover --server %s\n",
			nodestate.AdminKubeconfig, address)
	}
	return text
}

// apiHasMoved reports whether the API has another address than the one that the other nodes know.
func (r *recoverer) apiHasMoved() bool {
	return r.addressChanged() || r.Backup != "" && r.contents.Address != r.Cluster.AdvertiseAddress()
}
