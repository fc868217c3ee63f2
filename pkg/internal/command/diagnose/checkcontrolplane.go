package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	etcdName = "etcd"
	// exitUnknown is the exit code that a runtime reports for the containers that it finds dead after a boot.
	exitUnknown = 255
	kubeadmFix  = "the control plane is kubeadm's: see its manifests in " + nodestate.StaticPodDir + ", and 'crictl logs'"
)

// restoreFix says how to recover from lost keys or etcd data.
// While other control-plane nodes serve, it advises replacing this node, since a backup would lose newer data.
func (e *examination) restoreFix() string {
	h := cmp.Or(e.Host, &Host{})
	switch {
	case h.Adopted:
		return "the control plane is kubeadm's: restore it from your own backup"
	case slices.ContainsFunc(h.Servers, func(s Server) bool { return !s.Own && s.Err == nil }) && !e.NoJoinConfigMap:
		return fmt.Sprintf("other control-plane nodes serve, so replace this one: run 'bootlet node remove %s' on one of them, "+
			"then 'bootlet reset' and 'bootlet join --control-plane' here", h.Name)
	case h.NewestBackup != "":
		return fmt.Sprintf("run 'bootlet recover --backup %s', which is the newest scheduled backup", h.NewestBackup)
	}
	return "run 'bootlet recover --backup FILE'"
}

// rebuildFix says how to repair a control plane whose keys and data are intact.
func (e *examination) rebuildFix() string {
	if e.Cluster.Adopted() {
		return kubeadmFix
	}
	return "run 'bootlet recover' on a control-plane node"
}

// checkEtcdFiles reports that etcd's data or its static pod's manifest is missing.
func (e *examination) checkEtcdFiles() {
	switch {
	case e.isExplained(partFiles):
	case e.Host.EtcdDataLost:
		e.addFinding(partEtcd|partAPI, "etcd-data-lost", "etcd's data is missing",
			e.restoreFix(), nodestate.EtcdDataDir+" holds no write-ahead log")
	case e.Host.EtcdManifestLost:
		e.addFinding(partEtcd|partAPI, "etcd-manifest-lost", "etcd's static pod is missing",
			"put the file back, or "+e.rebuildFix(), nodestate.EtcdManifest+" does not exist")
	}
}

// describe returns the container's state as lines of evidence, or nothing if it is unknown.
func (c Container) describe() []string {
	switch {
	case c.ID == "":
		return nil
	case !c.Exited:
		return []string{fmt.Sprintf("its container %.12s has not exited", c.ID)}
	}
	return []string{fmt.Sprintf("its container %.12s exited with status %d, after %d restarts", c.ID, c.ExitCode, c.Attempt), c.LastLine}
}

// reports matches the member's reason by its text, because etcd's /health endpoint gives no code.
func (e Etcd) reports(problem string) bool { return strings.Contains(e.Reason, problem) }

// noSpaceFix says how etcd gets out of its alarm NOSPACE. The agent does that only for bootlet's own etcd.
func (e *examination) noSpaceFix() string {
	if e.Host.Adopted {
		return "with the client certificate in " + nodestate.PKIDir + "/etcd, " +
			"run 'etcdctl compact REVISION', 'etcdctl defrag --cluster' and 'etcdctl alarm disarm'"
	}
	return "wait a minute, in which the agent makes room; if it cannot, " + checks.EtcdSpace.Fix()
}

// checkEtcd reports why this node's etcd member is unhealthy.
func (e *examination) checkEtcd() {
	const breaks = partEtcd | partAPI
	etcd, container := e.Host.Etcd, e.Host.Containers[etcdName]
	answer := "its health check says: " + etcd.Reason
	switch {
	// An alarm is reported even if another finding explains it, because it stays set after its cause is fixed.
	case etcd.reports("NOSPACE"):
		e.addFinding(breaks, "etcd-no-space", "etcd's database has reached its quota, and takes no writes",
			e.noSpaceFix(), answer)
	case etcd.reports("CORRUPT"):
		e.addFinding(breaks, "etcd-corrupt", "etcd has found that a member's data is corrupt",
			"if 'etcdctl alarm list' names this member: "+e.restoreFix(), answer)
	case e.isExplained(partEtcd):
	case etcd.reports("NO LEADER"):
		fix := "bring the other control-plane nodes back, or this node's network; if they are gone for good, run 'bootlet recover --quorum-lost'"
		if e.Host.Adopted {
			fix = "bring the other control-plane nodes back; etcd's membership is kubeadm's"
		}
		e.addFinding(breaks, "etcd-no-quorum", "etcd runs here, but has no quorum", fix, append([]string{answer}, e.failingServers(false)...)...)
	case etcd.Reason != "":
		e.addFinding(breaks, "etcd-unwell", "etcd runs here, but cannot serve",
			"look for a slow disk or network in its log, with 'crictl logs'", answer)
	case etcd.Err == nil:
	case container.Exited && container.ExitCode != 0 && container.ExitCode != exitUnknown:
		e.addFinding(breaks, "etcd-crashing", "etcd exits with an error",
			"fix what its log names; if that is its data: "+e.restoreFix(), container.describe()...)
	default:
		e.addFinding(breaks, "etcd-down", "etcd does not answer on this node",
			"give it a minute after a boot; then see 'journalctl -u kubelet', and "+e.rebuildFix(),
			append(container.describe(), etcd.Err.Error())...)
	}
}

// failingServers lists the API servers that are not ready: this node's if own is set, or else the others.
func (e *examination) failingServers(own bool) []string {
	var evidence []string
	for _, server := range e.Host.Servers {
		if server.Own == own && server.Err != nil {
			evidence = append(evidence, fmt.Sprintf("%s: %v", server.Address, server.Err))
		}
	}
	return evidence
}

// checkAPIServers reports that this node's API server is down, or that the node reaches none of the others.
func (e *examination) checkAPIServers() {
	h := e.Host
	own, others := e.failingServers(true), e.failingServers(false)
	switch {
	case e.isExplained(partAPI):
	case len(own) > 0:
		problem := "this node's API server is down"
		if h.RunsEtcd {
			problem += ", though etcd is healthy"
		}
		if slices.Contains(h.LostCheckpoints, names.APIServer) {
			own = append(own, "it has no checkpoint to run from")
		}
		e.addFinding(partAPI, "api-down", problem, "give it a minute after a boot; then "+e.rebuildFix(),
			append(own, h.Containers[names.APIServer].describe()...)...)
	case len(others) > 0 && len(others) == len(h.Servers):
		e.addFinding(partAPI, "servers-unreachable", "this node reaches none of its API servers",
			"run 'bootlet diagnose' on a control-plane node, and check the network between; "+
				"if they have moved, run 'bootlet recover --server ADDRESS' here", others...)
	}
}

// checkAPIAccess reports that the kubeconfig does not give access to the API, if no earlier finding explains that.
func (e *examination) checkAPIAccess() {
	err := e.Cluster.APIErr
	proxyStopped := e.Host != nil && cmp.Or(e.Host.Units[nodestate.ProxyUnit], "active") != "active"
	switch {
	case err == nil, e.isExplained(partAPI), proxyStopped:
	case e.NoKubeconfig && e.Host == nil:
		cause, _ := hint.Split(err)
		e.addFinding(partAPI, "no-cluster", "there is no node or cluster to check",
			"run this as root on a node, or name a cluster with --kubeconfig; 'bootlet up' or 'bootlet join' makes this host a node", cause)
	case e.Host == nil:
		e.addFinding(partAPI, "api-unreachable", "the API cannot be used from here",
			"check the kubeconfig and the network, then run 'bootlet diagnose' as root on a control-plane node", err.Error())
	default:
		e.addFinding(partAPI, "api-unreachable", "the API cannot be used with this kubeconfig",
			"check its address and credential, and any balancer on the way; or name another with --kubeconfig", err.Error())
	}
}
