package recovery

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// quorum says whether etcd's members report a quorum.
type quorum int

const (
	unknownQuorum quorum = iota
	noQuorum
	hasQuorum
)

// hostState is all that the choice of a recovery depends on: the flags, the host's files, and the state of etcd.
type hostState struct {
	// Backup is the given backup's digest. OtherCluster says that this host is a node of another cluster than the backup's.
	Backup       string
	OtherCluster bool
	// QuorumLost and Repoint are what the user has asked for.
	QuorumLost, Repoint bool

	Adopted, Worker, ControlPlane bool
	// Unfinished is an earlier run's journal, if it has an ID.
	Unfinished journal
	// StandDown is set if this node has stopped its control plane because the cluster was recovered without it.
	StandDown *nodestate.StandDown

	HasKeys, HasData, ExternalEtcd bool
	Quorum                         quorum
	// Members is the number of etcd's members, if this host's member has a quorum.
	Members int
	// Others are the other control-plane nodes.
	Others []probedServer
}

// setServers sets Quorum, Members and Others from the probes. Any member's quorum counts, since this host's may be the only one down.
func (f *hostState) setServers(own etcd.ProbeResult, others []probedServer) {
	f.Quorum, f.Members, f.Others = unknownQuorum, own.Members, others
	for _, s := range append([]probedServer{{ProbeResult: own}}, others...) {
		switch s.State {
		case etcd.HasQuorum:
			f.Quorum = hasQuorum
			return
		case etcd.NoQuorum:
			f.Quorum = noQuorum
		}
	}
}

// replacesEtcd reports whether etcd's data is yet to be replaced.
func (j journal) replacesEtcd() bool { return j.Etcd != keepEtcd && !j.EtcdReplaced }

// decide returns the journal of the recovery to run: the unfinished one if it fits, or else a new one named id.
// It fails if no recovery is safe.
func decide(f hostState, id string) (journal, error) {
	next, err := chooseJournal(f, id)
	if err == nil && next.replacesEtcd() {
		err = f.checkNoOtherQuorum()
	}
	return next, err
}

// chooseJournal is decide without the check of the other control-plane nodes.
func chooseJournal(f hostState, id string) (journal, error) {
	if err := f.checkHost(); err != nil || f.Worker {
		return journal{}, err
	}
	next := journal{ID: id, Backup: f.Backup}
	switch {
	case f.ExternalEtcd:
	case f.Backup != "":
		next.Etcd = fromBackup
	case f.QuorumLost:
		next.Etcd = fromSurvivor
	}
	if next.Etcd != keepEtcd && f.Quorum == hasQuorum && f.Members > 1 {
		return journal{}, splitBrainError("etcd has a quorum")
	}
	earlier := f.Unfinished
	if f.StandDown != nil {
		if next.Etcd == keepEtcd {
			return journal{}, hint.Errorf("%s", f.StandDown.Problem()).
				Fix("%s; if that cluster is lost too, give --quorum-lost or --backup", nodestate.StandDownFix)
		}
		// The recovery that has replaced this node is later than any that was restored here.
		if earlier.EtcdReplaced {
			earlier = journal{}
		}
	}
	sameSource := earlier.ID != "" && earlier.Etcd == next.Etcd && earlier.Backup == next.Backup
	if sameSource && (!earlier.Pivoted || next.Etcd != keepEtcd && f.Quorum != noQuorum) {
		return earlier, nil
	}
	if next.Etcd == keepEtcd && earlier.Etcd != keepEtcd && !earlier.FormerNodesDeleted {
		return journal{}, hint.Errorf("a recovery from the %s was interrupted", earlier.Etcd).Fix("run that same command again")
	}
	if f.Backup != "" {
		return next, nil
	}
	return next, f.checkKeysAndData()
}

// checkNoOtherQuorum refuses to begin a cluster of one, unless each other control-plane node is unreachable or has no quorum.
func (f hostState) checkNoOtherQuorum() error {
	var serving, unknown []string
	var reasons []error
	for _, s := range f.Others {
		switch s.State {
		case etcd.HasQuorum:
			serving = append(serving, s.Address)
		case etcd.Unknown:
			unknown = append(unknown, s.Address)
			reasons = append(reasons, fmt.Errorf("cannot tell whether the cluster still runs at %s: %w", s.Address, s.Err))
		}
	}
	if len(serving) > 0 {
		return splitBrainError("etcd has a quorum at " + strings.Join(serving, " and "))
	}
	if len(unknown) > 0 {
		return hint.Wrap(errors.Join(reasons...)).
			Fix("shut down or reset each, so that the cluster cannot split in two; "+
				"if the address is another machine's by now, give --assume-gone %s", strings.Join(unknown, ","))
	}
	return nil
}

func splitBrainError(finding string) error {
	return hint.Errorf("%s, and continuing alone would split the cluster in two", finding).
		Fix("take a dead node out with 'bootlet node remove'; to go back to a backup, reset the other control-plane nodes first")
}

// checkHost refuses a host on which this kind of recovery cannot run.
func (f hostState) checkHost() error {
	switch {
	case f.Adopted:
		return hint.Errorf("kubeadm made this cluster, and its control plane is kubeadm's").Fix("recover it with kubeadm and etcdutl")
	case f.OtherCluster:
		return hint.Errorf("the backup is of another cluster than the one that this host belongs to").
			Fix("check the file with 'bootlet backup verify', or run 'bootlet reset' to make the host blank")
	case f.Worker && f.QuorumLost:
		return hint.Errorf("this node is a worker, and has no etcd member").Fix("run this on the control-plane node that has survived")
	case f.Repoint && !f.Worker:
		return hint.Errorf("--server is for workers").Fix("leave it out")
	case !f.Worker && !f.ControlPlane && f.Backup == "" && f.Unfinished.ID == "":
		return hint.Errorf("this host is no node of a finished cluster, so there is nothing here to recover from").
			Fix("give a backup with --backup")
	}
	return nil
}

// checkKeysAndData refuses a recovery without a backup if the host lacks the keys, etcd's data or a quorum.
func (f hostState) checkKeysAndData() error {
	const rejoinOrRestore = "if other control-plane nodes work, run 'bootlet node remove' there, then reset this host and join it again; " +
		"if none does, give a backup with --backup"
	switch {
	case !f.HasKeys:
		return hint.Errorf("the cluster's keys are missing from %s", nodestate.PKIDir).Fix(rejoinOrRestore)
	case f.ExternalEtcd && f.QuorumLost:
		return hint.Errorf("this cluster's etcd is external").Fix("repair it with its own tools, then run 'bootlet recover'")
	case f.ExternalEtcd:
	case !f.HasData:
		return hint.Errorf("etcd's data is missing from %s", nodestate.EtcdDataDir).Fix(rejoinOrRestore)
	case !f.QuorumLost && f.Quorum == noQuorum:
		return errNoQuorum
	}
	return nil
}

var errNoQuorum = hint.Errorf("etcd has no quorum").
	Fix("bring its other members back or, if they are gone for good, run 'bootlet recover --quorum-lost'")
