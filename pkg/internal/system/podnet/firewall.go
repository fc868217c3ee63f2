package podnet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/coreos/go-iptables/iptables"
)

// lockWaitSeconds bounds the wait for another program that holds the iptables lock.
const lockWaitSeconds = 5

// chain is one of bootlet's own chains, and the built-in chain that jumps to it.
type chain struct {
	table, parent, name string
	// rules are spelt as iptables -S prints them, so that one listing shows any drift.
	rules []string
}

// tables is the part of iptables that syncChain needs.
type tables interface {
	List(table, chain string) ([]string, error)
	ClearChain(table, chain string) error
	Append(table, chain string, rule ...string) error
	AppendUnique(table, chain string, rule ...string) error
}

func families() []iptables.Protocol {
	return []iptables.Protocol{iptables.ProtocolIPv4, iptables.ProtocolIPv6}
}

// planChains returns the masquerade and forward chains for the pod ranges of one IP family.
func planChains(ranges []netip.Prefix, randomFully bool) []chain {
	target := "MASQUERADE"
	if randomFully {
		// Without it, connections that start together can be given the same port, and one is dropped.
		target += " --random-fully"
	}
	var exempt, masquerade, accept []string
	for _, pods := range ranges {
		multicast := "ff00::/8"
		if pods.Addr().Is4() {
			multicast = "224.0.0.0/4"
		}
		exempt = append(exempt, fmt.Sprintf("-d %s -j RETURN", pods))
		masquerade = append(masquerade, fmt.Sprintf("-s %s ! -d %s -j %s", pods, multicast, target))
		accept = append(accept, fmt.Sprintf("-s %s -j ACCEPT", pods), fmt.Sprintf("-d %s -j ACCEPT", pods))
	}
	return []chain{
		{"nat", "POSTROUTING", "BOOTLET-MASQUERADE", slices.Concat(exempt, masquerade)},
		{"filter", "FORWARD", "BOOTLET-FORWARD", accept},
	}
}

// syncFirewall sets up bootlet's iptables chains for each IP family of the cluster's pod ranges.
func syncFirewall(ctx context.Context, cluster []netip.Prefix) error {
	var problems []error
	for _, family := range families() {
		ranges := slices.DeleteFunc(slices.Clone(cluster), func(pods netip.Prefix) bool {
			return pods.Addr().Is4() != (family == iptables.ProtocolIPv4)
		})
		if len(ranges) == 0 {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		tool, err := iptables.New(iptables.IPFamily(family), iptables.Timeout(lockWaitSeconds))
		if err != nil {
			problems = append(problems, fmt.Errorf("pods in %s cannot reach beyond the cluster until iptables is installed: %w", ranges[0], err))
			continue
		}
		for _, c := range planChains(ranges, tool.HasRandomFully()) {
			problems = append(problems, syncChain(tool, c))
		}
	}
	return errors.Join(problems...)
}

// syncChain rewrites a chain if its rules differ from c's, and adds the jump to it.
func syncChain(tool tables, c chain) error {
	want := []string{"-N " + c.name}
	for _, rule := range c.rules {
		want = append(want, "-A "+c.name+" "+rule)
	}
	// Versions of iptables report a missing chain differently, so any error counts as one.
	if have, err := tool.List(c.table, c.name); err != nil || !slices.Equal(have, want) {
		if err := tool.ClearChain(c.table, c.name); err != nil {
			return err
		}
		for _, rule := range c.rules {
			if err := tool.Append(c.table, c.name, strings.Fields(rule)...); err != nil {
				return err
			}
		}
	}
	// The jump goes last, so that kube-proxy's rejects and network policies decide first.
	return tool.AppendUnique(c.table, c.parent, "-j", c.name)
}

func removeFirewall(ctx context.Context) error {
	var problems []error
	for _, family := range families() {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Where there is no iptables, or no such table, Sync made no chain.
		tool, err := iptables.New(iptables.IPFamily(family), iptables.Timeout(lockWaitSeconds))
		if err != nil {
			continue
		}
		for _, c := range planChains(nil, false) {
			problems = append(problems, removeChain(tool, c))
		}
	}
	return errors.Join(problems...)
}

// removeChain deletes a chain and the jump to it, if the chain exists.
func removeChain(tool *iptables.IPTables, c chain) error {
	if _, err := tool.List(c.table, c.name); isLockBusy(err) {
		return err
	} else if err != nil {
		return nil
	}
	if err := tool.DeleteIfExists(c.table, c.parent, "-j", c.name); err != nil {
		return err
	}
	return tool.ClearAndDeleteChain(c.table, c.name)
}

// isLockBusy reports whether iptables gave up waiting for its lock. Other faults have the same exit status, so only the text tells.
func isLockBusy(err error) bool {
	const resourceProblem = 4
	failure, ok := errors.AsType[*iptables.Error](err)
	return ok && failure.ExitStatus() == resourceProblem && strings.Contains(err.Error(), "lock")
}
