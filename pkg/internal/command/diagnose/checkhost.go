package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// minFreeBytes is the size of one of etcd's write-ahead log files. With less free space, etcd stops.
const minFreeBytes = 64 << 20

// partNode is every part that stops when a node's kubelet or container runtime does.
const partNode = partKubelet | partEtcd | partAPI

func (e *examination) checkDisks() {
	var full, readOnly []string
	for _, disk := range e.Host.Disks {
		switch {
		case disk.ReadOnly:
			readOnly = append(readOnly, disk.Path)
		case disk.NoInodes:
			full = append(full, disk.Path+" has no free inodes")
		case disk.Free < minFreeBytes:
			full = append(full, fmt.Sprintf("%s has %d MiB free", disk.Path, disk.Free>>20))
		}
	}
	if len(readOnly) > 0 {
		e.addFinding(partServices|partNode, "disk-read-only", "a disk of this node is read-only",
			"look for errors in 'dmesg', repair the filesystem, and mount it with rw", readOnly...)
	}
	if len(full) > 0 {
		e.addFinding(partServices|partNode, "disk-full", "a disk of this node is full",
			"free some space there; 'journalctl --vacuum-size=100M' is a start", full...)
	}
}

// runtimeUnit guesses the container runtime's systemd unit from the path of its socket. No runtime reports its unit.
func runtimeUnit(socket string) string {
	switch {
	case strings.Contains(socket, "crio"):
		return "crio.service"
	case strings.Contains(socket, "cri-dockerd"):
		return "cri-docker.service"
	}
	return "containerd.service"
}

func (e *examination) checkRuntime() {
	if e.Host.RuntimeErr == nil {
		return
	}
	unit := runtimeUnit(e.Host.RuntimeSocket)
	e.addFinding(partServices|partNode, "runtime-down", "the container runtime does not answer at "+e.Host.RuntimeSocket,
		fmt.Sprintf("run 'systemctl restart %s'; if that fails, see 'journalctl -u %[1]s'", unit), e.Host.RuntimeErr.Error())
}

// checkClock reports a clock that is earlier than the start of the node's certificates.
func (e *examination) checkClock() {
	var evidence []string
	for _, c := range e.Host.Certificates {
		if e.Cluster.Now.Before(c.NotBefore) {
			evidence = append(evidence, fmt.Sprintf("%s is not valid before %s", c.Path, ui.Time(c.NotBefore)))
		}
	}
	if len(evidence) > 0 {
		e.addFinding(partNode, "clock-behind",
			fmt.Sprintf("this node's clock says %s, which is before its certificates begin", ui.Time(e.Cluster.Now)),
			"set the clock, for example with 'timedatectl set-ntp true'", evidence...)
	}
}

// checkSetup reports a stopped control plane, a bootlet command that has not finished, or settings that cannot be read.
func (e *examination) checkSetup() {
	h := e.Host
	const orReset = ", or 'bootlet reset' to make the host blank"
	unfinished := h.Phase != "" && h.Phase != nodestate.Finished
	switch local := e.Cluster.Local; {
	case local != nil && local.StoodDown != nil:
		e.addFinding(partEverything, "stood-down", local.StoodDown.Problem(), nodestate.StandDownFix,
			"its kubelet, control plane and etcd are stopped, and its data is still in "+nodestate.EtcdDataDir)
	case h.Recovering:
		e.addFinding(partEverything, "recovery-unfinished", "'bootlet recover' has not finished on this host",
			"unless it is still running, run the same 'bootlet recover' command again")
	case unfinished && h.Joined:
		e.addFinding(partEverything, "join-unfinished", "'bootlet join' has not finished on this host",
			"unless it is still running, run the same 'bootlet join' command again"+orReset, "it has come as far as "+string(h.Phase))
	case unfinished:
		e.addFinding(partEverything, "up-unfinished", "'bootlet up' has not finished on this host",
			"unless it is still running, run the same 'bootlet up' or 'bootlet start' command again"+orReset,
			"it has come as far as "+string(h.Phase))
	case h.SettingsErr != nil && h.Adopted:
		e.addFinding(partEverything, "adoption-unfinished", "this node is neither wholly adopted nor wholly ejected",
			"run 'bootlet adopt' or 'bootlet eject' again", h.SettingsErr.Error())
	case h.SettingsErr != nil:
		fix := "run the 'bootlet join' command again, with a new token; the node keeps its pods"
		if h.ControlPlane {
			fix = e.restoreFix()
		}
		e.addFinding(partEverything, "settings-lost", "this node's settings cannot be read", fix, h.SettingsErr.Error())
	}
}

// checkAddress reports that the host has lost the address that the node was set up with.
func (e *examination) checkAddress() {
	if local := e.Cluster.Local; local != nil && local.MovedTo != nil {
		e.addFinding(partNode, "address-changed", status.MovedMessage(*local), "run 'bootlet recover', or give the host its old address back",
			"no interface has the address that this node was set up with")
	}
}

// checkKeys reports keys, certificates and kubeconfigs that are missing or damaged.
func (e *examination) checkKeys() {
	h := e.Host
	lost := slices.Concat(h.LostKeys, h.LostLeaves)
	switch {
	case len(lost) == 0:
	case !h.ControlPlane:
		e.addFinding(partNode, "credential-lost", "this node's credential is missing or damaged",
			status.RenewalAdvice(h.Name, false, h.Adopted), lost...)
	case len(h.LostKeys) == 0 && slices.Contains(lost, nodestate.KubeletKubeconfig):
		e.addFinding(partNode, "credential-lost", "this node's kubeconfig is missing or damaged",
			"copy it from another node, or run 'bootlet recover'", lost...)
	case len(h.LostKeys) == 0:
		e.addFinding(partNode, "certificates-lost", "certificates of this node are missing or damaged",
			status.RenewalAdvice(h.Name, true, h.Adopted), lost...)
	default:
		e.addFinding(partNode|partFiles, "keys-lost", "keys of the control plane are missing or damaged", e.restoreFix(), lost...)
	}
}

// checkExpiry reports this node's expired certificates.
func (e *examination) checkExpiry() {
	h := e.Host
	var leaves, authorities []string
	for _, c := range h.Certificates {
		switch line := fmt.Sprintf("%s expired at %s", c.Path, ui.Time(c.NotAfter)); {
		case !e.Cluster.Now.After(c.NotAfter):
		case c.Authority:
			authorities = append(authorities, line)
		default:
			leaves = append(leaves, line)
		}
	}
	fix := status.RenewalAdvice(h.Name, h.ControlPlane, h.Adopted)
	clock := "this node's clock says " + ui.Time(e.Cluster.Now)
	switch {
	case len(authorities) > 0:
		if h.ControlPlane && !h.Adopted {
			fix = "an expired authority signs nothing, so if the clock is right, set it back to before that time; " +
				"then run 'bootlet certs renew --local' and 'bootlet certs rotate-ca'"
		}
		e.addFinding(partNode, "authority-expired", "a certificate authority has expired", fix, slices.Insert(authorities, 0, clock)...)
	case len(leaves) > 0:
		e.addFinding(partNode, "certificates-expired", "this node's certificates have expired", fix, slices.Insert(leaves, 0, clock)...)
	}
}

// checkUnits reports that systemd does not answer, or that some of bootlet's units are not active.
func (e *examination) checkUnits() {
	if err := e.Host.SystemdErr; err != nil {
		e.addFinding(0, "systemd-down", "systemd does not answer", "run 'systemctl daemon-reexec', or reboot", err.Error())
	}
	needs := map[string]part{nodestate.KubeletUnit: partNode, nodestate.AgentUnit: partAgent, nodestate.ProxyUnit: partKubelet}
	var breaks part
	var units, evidence []string
	for _, unit := range slices.Sorted(maps.Keys(e.Host.Units)) {
		// An inactive unit is always reported: it was stopped, and does not restart when another fault is fixed.
		if state := e.Host.Units[unit]; state == "inactive" || state != "active" && !e.isExplained(partServices) {
			units = append(units, unit)
			evidence = append(evidence, unit+" is "+state)
			breaks |= needs[unit]
		}
	}
	if len(units) > 0 {
		e.addFinding(breaks, "units-stopped", "not all of bootlet's units are running",
			fmt.Sprintf("run 'systemctl start %s'; if that fails, see 'journalctl -u %s'", strings.Join(units, " "), strings.Join(units, " -u ")),
			evidence...)
	}
}
