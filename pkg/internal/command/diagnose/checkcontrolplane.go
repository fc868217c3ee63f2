package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

const (
	etcdName = "etcd"
	// exitUnknown is what a runtime says of the containers that it finds dead after a boot.
	exitUnknown = 255
	kubeadms    = "the control plane is kubeadm's: see its manifests in " + nodestate.StaticPodDir + ", and 'crictl logs'"
)

// restore is the way back from lost keys or data. While others serve, a backup would only lose what came after it.
func (e *examination) restore() string {
	h := cmp.Or(e.Host, &Host{})
	switch {
	case h.Adopted:
		return "the control plane is kubeadm's: restore it from your own backup"
	case slices.ContainsFunc(h.Servers, func(s Server) bool { return !s.Own && s.Err == nil }) && !e.Blank:
		return fmt.Sprintf("other control-plane nodes serve, so replace this one: run 'bootlet node remove %s' on one of them, "+
			"then 'bootlet reset' and 'bootlet join --control-plane' here", h.Name)
	case h.NewestBackup != "":
		return fmt.Sprintf("run 'bootlet recover --backup %s', which is the newest scheduled backup", h.NewestBackup)
	}
	return "run 'bootlet recover --backup FILE'"
}

func (e *examination) rebuild() string {
	if e.Cluster.Adopted() {
		return kubeadms
	}
	return "run 'bootlet recover' on a control-plane node"
}

func (e *examination) checkEtcdFiles() {
	switch {
	case e.explained(partFiles):
	case e.Host.EtcdDataLost:
		e.found(partEtcd|partAPI, "etcd-data-lost", "etcd's data is missing", e.restore(), nodestate.EtcdDataDir+" holds no write-ahead log")
	case e.Host.EtcdManifestLost:
		e.found(partEtcd|partAPI, "etcd-manifest-lost", "etcd's static pod is missing", "put the file back, or "+e.rebuild(), nodestate.EtcdManifest+" does not exist")
	}
}

// describe is empty for a container of which nothing is known.
func (c Container) describe() []string {
	switch {
	case c.ID == "":
		return nil
	case !c.Exited:
		return []string{fmt.Sprintf("its container %.12s has not exited", c.ID)}
	}
	return []string{fmt.Sprintf("its container %.12s exited with status %d, after %d restarts", c.ID, c.ExitCode, c.Attempt), c.LastLine}
}

func (e *examination) checkEtcd() {
	const breaks = partEtcd | partAPI
	etcd, container := e.Host.Etcd, e.Host.Containers[etcdName]
	answer := "its health check says: " + etcd.Reason
	switch {
	// An alarm outlasts its cause.
	case strings.Contains(etcd.Reason, "NOSPACE"):
		e.found(breaks, "etcd-no-space", "etcd's database has reached its quota, and takes no writes",
			"with the client certificate in "+nodestate.PKIDir+"/etcd, run 'etcdctl compact REVISION', 'etcdctl defrag --cluster' and 'etcdctl alarm disarm'", answer)
	case strings.Contains(etcd.Reason, "CORRUPT"):
		e.found(breaks, "etcd-corrupt", "etcd has found that a member's data is corrupt", "if 'etcdctl alarm list' names this member: "+e.restore(), answer)
	case e.explained(partEtcd):
	case strings.Contains(etcd.Reason, "NO LEADER"):
		fix := "bring the other control-plane nodes back, or this node's network; if they are gone for good, run 'bootlet recover --quorum-lost'"
		if e.Host.Adopted {
			fix = "bring the other control-plane nodes back; etcd's membership is kubeadm's"
		}
		e.found(breaks, "etcd-no-quorum", "etcd runs here, but has no quorum", fix, append([]string{answer}, e.failingServers(false)...)...)
	case etcd.Reason != "":
		e.found(breaks, "etcd-unwell", "etcd runs here, but cannot serve", "look for a slow disk or network in its log, with 'crictl logs'", answer)
	case etcd.Err == nil:
	case container.Exited && container.ExitCode != 0 && container.ExitCode != exitUnknown:
		e.found(breaks, "etcd-crashing", "etcd exits with an error",
			"mend what its log names; if that is its data: "+e.restore(), container.describe()...)
	default:
		e.found(breaks, "etcd-down", "etcd does not answer on this node",
			"give it a minute after a boot; then see 'journalctl -u kubelet', and "+e.rebuild(), append(container.describe(), etcd.Err.Error())...)
	}
}

func (e *examination) failingServers(own bool) []string {
	var evidence []string
	for _, server := range e.Host.Servers {
		if server.Own == own && server.Err != nil {
			evidence = append(evidence, fmt.Sprintf("%s: %v", server.Address, server.Err))
		}
	}
	return evidence
}

func (e *examination) checkServers() {
	h := e.Host
	own, others := e.failingServers(true), e.failingServers(false)
	switch {
	case e.explained(partAPI):
	case len(own) > 0:
		problem := "this node's API server is down"
		if h.RunsEtcd {
			problem += ", though etcd is well"
		}
		if slices.Contains(h.LostCheckpoints, names.APIServer) {
			own = append(own, "it has no checkpoint to run from")
		}
		e.found(partAPI, "api-down", problem, "give it a minute after a boot; then "+e.rebuild(), append(own, h.Containers[names.APIServer].describe()...)...)
	case len(others) > 0 && len(others) == len(h.Servers):
		e.found(partAPI, "servers-unreachable", "this node reaches none of its API servers",
			"run 'bootlet diagnose' on a control-plane node, and check the network between; if they have moved, run 'bootlet recover --server ADDRESS' here", others...)
	}
}

func (e *examination) checkAccess() {
	err := e.Cluster.APIErr
	proxyStopped := e.Host != nil && cmp.Or(e.Host.Units[nodestate.ProxyUnit], "active") != "active"
	switch {
	case err == nil, e.explained(partAPI), proxyStopped:
	case e.NoKubeconfig && e.Host == nil:
		cause, _, _ := strings.Cut(err.Error(), "\n") // the rest is its own advice
		e.found(partAPI, "no-cluster", "there is no node or cluster to look at",
			"run this as root on a node, or name a cluster with --kubeconfig; 'bootlet up' or 'bootlet join' makes this host a node", cause)
	case e.Host == nil:
		e.found(partAPI, "api-unreachable", "the API cannot be used from here",
			"check the kubeconfig and the network, then run 'bootlet diagnose' as root on a control-plane node", err.Error())
	default:
		e.found(partAPI, "api-unreachable", "the API cannot be used with this kubeconfig",
			"check its address and credential, and any balancer on the way; or name another with --kubeconfig", err.Error())
	}
}
