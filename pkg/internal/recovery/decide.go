package recovery

import (
	"errors"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/node"
)

// quorum is what this node's etcd member says of its cluster.
type quorum int

const (
	unknownQuorum quorum = iota
	noQuorum
	hasQuorum
)

// findings are all that the choice of a recovery depends on.
type findings struct {
	// Backup is the digest of the one given, and Foreign says that this host is a node of another cluster than its.
	Backup  string
	Foreign bool
	// QuorumLost and Repoint are what the user has asked for.
	QuorumLost, Repoint bool

	Adopted, Worker, ControlPlane bool
	// Unfinished is an earlier run's journal, if it has an ID.
	Unfinished journal

	HasKeys, HasData, ExternalEtcd bool
	Quorum                         quorum
	// Members counts etcd's, where it has a quorum.
	Members int
}

// decide returns the journal to go on with, which is a new one named id unless an unfinished one fits.
func decide(f findings, id string) (journal, error) {
	if err := f.wrongHost(); err != nil || f.Worker {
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
		return journal{}, errors.New("etcd has a quorum, and going on alone would split the cluster in two\n" +
			"take a dead node out with 'bootlet node remove'; to go back to a backup, reset the other control-plane nodes first")
	}
	earlier := f.Unfinished
	if earlier.ID != "" && earlier.Etcd == next.Etcd && earlier.Backup == next.Backup && (!earlier.Pivoted || next.Etcd != keepEtcd && f.Quorum != noQuorum) {
		return earlier, nil
	}
	if next.Etcd == keepEtcd && earlier.Etcd != keepEtcd && !earlier.Forgotten {
		return journal{}, fmt.Errorf("a recovery from the %s was interrupted\nrun that same command again", earlier.Etcd)
	}
	if f.Backup != "" {
		return next, nil
	}
	return next, f.missing()
}

func (f findings) wrongHost() error {
	switch {
	case f.Adopted:
		return errors.New("kubeadm made this cluster, and its control plane is kubeadm's\nrecover it with kubeadm and etcdutl")
	case f.Foreign:
		return errors.New("the backup is of another cluster than the one that this host belongs to\ncheck the file with 'bootlet backup verify', or run 'bootlet reset' to make the host blank")
	case f.Worker && f.QuorumLost:
		return errors.New("this node is a worker, and has no etcd member\nrun this on the control-plane node that has survived")
	case f.Repoint && !f.Worker:
		return errors.New("--server is for workers\nleave it out")
	case !f.Worker && !f.ControlPlane && f.Backup == "" && f.Unfinished.ID == "":
		return errors.New("this host is no node of a finished cluster, so there is nothing here to recover from\ngive a backup with --backup")
	}
	return nil
}

// missing refuses a recovery from a host that lacks what it would take.
func (f findings) missing() error {
	const otherwise = "\nif other control-plane nodes work, run 'bootlet node remove' there, then reset this host and join it again; if none does, give a backup with --backup"
	switch {
	case !f.HasKeys:
		return errors.New("the cluster's keys are missing from " + node.PKIDir + otherwise)
	case f.ExternalEtcd && f.QuorumLost:
		return errors.New("this cluster's etcd is external\nmend it with its own tools, then run 'bootlet recover'")
	case f.ExternalEtcd:
	case !f.HasData:
		return errors.New("etcd's data is missing from " + node.EtcdDataDir + otherwise)
	case !f.QuorumLost && f.Quorum == noQuorum:
		return errors.New(lostQuorum)
	}
	return nil
}

const lostQuorum = "etcd has no quorum\nbring its other members back or, if they are gone for good, run 'bootlet recover --quorum-lost'"
