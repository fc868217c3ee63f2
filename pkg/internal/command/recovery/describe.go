package recovery

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
)

// describe says what was found, and what follows from it.
func (r *run) describe() string {
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	own := fmt.Sprintf("%s at %s", r.Settings.Name, strings.Join(r.Settings.Addresses, " and "))
	if r.journal.ID != "" && r.journal.ID == r.found.Unfinished.ID {
		say("This goes on with the recovery of %s, which was interrupted.", r.journal.ID)
	}
	if r.moved() {
		say("This node's address has changed from %s to %s.", strings.Join(r.before.Addresses, " and "), strings.Join(r.Settings.Addresses, " and "))
	}
	if r.found.Worker {
		say("This host is the worker %s. Its API server answers at %s. Its pods keep running.", own, r.Admin.Host)
		return text.String()
	}
	if b := r.contents; r.Backup != "" {
		say("The backup is of cluster %s, Kubernetes %s, made on %s at %s on %s.", b.ClusterName, b.KubernetesVersion, b.Node, b.Address, b.Created.UTC().Format(time.RFC3339))
	}
	say("This host will serve cluster %s as %s.", r.Cluster.Name, own)
	switch {
	case r.journal.Etcd == fromBackup:
		say("etcd goes back to the backup: what was written since is no longer in the cluster.")
	case r.journal.Etcd == fromSurvivor:
		say("etcd goes on with this member's data: writes that only the others had are lost.")
	case r.found.ExternalEtcd:
		say("etcd is external, and stays as it is.")
	default:
		say("etcd's data is here, and stays as it is.")
	}
	if r.journal.Etcd != keepEtcd {
		say("Every other control-plane node leaves the cluster, and stands down when it can reach this host.")
	}
	for _, s := range r.found.Others {
		if s.State == etcd.Unreachable && r.journal.replacesEtcd() {
			say("No etcd answers at %s. If that node is only cut off from this host, what it goes on writing is lost too.", s.Address)
		}
	}
	for _, address := range r.AssumeGone {
		say("%s is taken for gone, and was not asked.", address)
	}
	for _, name := range names.ControlPlane() {
		say("%s comes from %s.", name, r.specs[name].origin)
	}
	say("What is replaced is kept in %s.", r.keptIn())
	return text.String()
}

func (r *run) moved() bool {
	return r.before.Name != "" && !slices.Equal(r.before.Addresses, r.Settings.Addresses)
}

func (r *run) keptIn() string {
	if r.journal.Etcd != keepEtcd && (r.found.HasData || r.Node.Has(r.journal.etcdAsideDir())) {
		return r.journal.asideDir() + " and " + r.journal.etcdAsideDir()
	}
	return r.journal.asideDir()
}

func (r *run) summary() string {
	if r.found.Worker {
		return fmt.Sprintf("Node %s is back in its cluster.\n", r.Settings.Name)
	}
	text := fmt.Sprintf("Cluster %s is back. What was replaced is in %s.\n", r.Cluster.Name, r.keptIn())
	address := r.Cluster.AdvertiseAddress()
	switch elsewhere := r.moved() || r.Backup != "" && r.contents.Address != address; {
	case elsewhere && r.Cluster.Endpoint != "":
		text += fmt.Sprintf("See that %s leads to %s.\n", r.Cluster.Endpoint, address)
	case elsewhere:
		text += fmt.Sprintf("The API has moved. Fetch %s again, and on each worker that is not Ready, run:\n\n  bootlet recover --server %s\n", nodestate.AdminKubeconfig, address)
	}
	return text
}
