package firewall

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-iptables/iptables"

	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
)

// lockWaitSeconds bounds the wait for another program that holds the iptables lock.
const lockWaitSeconds = 5

// chain is one of bootlet's own chains, and the built-in chain that jumps to it. With no rules, it must not exist.
type chain struct {
	table, parent, name string
	// rules are spelt as iptables -S prints them, so that one listing shows any drift.
	rules []string
}

// tables is the part of iptables that this package needs.
type tables interface {
	List(table, chain string) ([]string, error)
	ClearChain(table, chain string) error
	ClearAndDeleteChain(table, chain string) error
	Append(table, chain string, rule ...string) error
	Insert(table, chain string, position int, rule ...string) error
	DeleteIfExists(table, chain string, rule ...string) error
}

func families() []iptables.Protocol {
	return []iptables.Protocol{iptables.ProtocolIPv4, iptables.ProtocolIPv6}
}

func openTables(family iptables.Protocol) (*iptables.IPTables, error) {
	return iptables.New(iptables.IPFamily(family), iptables.Timeout(lockWaitSeconds))
}

// planChains returns the masquerade, forward and input chains for the rules of one IP family.
func planChains(r hostports.Rules, randomFully bool) []chain {
	target := "MASQUERADE"
	if randomFully {
		// Without it, connections that start together can be given the same port, and one is dropped.
		target += " --random-fully"
	}
	var exempt, masquerade, forward, input []string
	for _, pods := range r.PodRanges {
		multicast, icmp := "ff00::/8", "ipv6-icmp"
		if pods.Addr().Is4() {
			multicast, icmp = "224.0.0.0/4", "icmp"
		}
		exempt = append(exempt, fmt.Sprintf("-d %s -j RETURN", pods))
		masquerade = append(masquerade, fmt.Sprintf("-s %s ! -d %s -j %s", pods, multicast, target))
		forward = append(forward, fmt.Sprintf("-s %s -j ACCEPT", pods), fmt.Sprintf("-d %s -j ACCEPT", pods))
		if r.OpensPorts() {
			input = append(input, fmt.Sprintf("-s %s -p %s -j ACCEPT", pods, icmp))
		}
	}
	for _, source := range r.Sources {
		from := ""
		if source.Bits() > 0 {
			from = "-s " + source.String() + " "
		}
		input = append(input, from+"-p tcp -m multiport --dports "+hostports.Join(r.TCP, ",")+" -j ACCEPT")
		if len(r.UDP) > 0 {
			input = append(input, from+"-p udp -m multiport --dports "+hostports.Join(r.UDP, ",")+" -j ACCEPT")
		}
	}
	return []chain{
		{"nat", "POSTROUTING", "BOOTLET-MASQUERADE", slices.Concat(exempt, masquerade)},
		{"filter", "FORWARD", "BOOTLET-FORWARD", forward},
		{"filter", "INPUT", inputChain, input},
	}
}

// syncChain rewrites a chain if its rules differ from c's, and puts the jump to it in its place.
// It reports whether the parent chain refuses what it does not accept.
func syncChain(tool tables, c chain) (refuses bool, err error) {
	if len(c.rules) == 0 {
		return false, removeChain(tool, c)
	}
	want := []string{"-N " + c.name}
	for _, rule := range c.rules {
		want = append(want, "-A "+c.name+" "+rule)
	}
	// Versions of iptables report a missing chain differently, so any error counts as one.
	if have, err := tool.List(c.table, c.name); err != nil || !slices.Equal(have, want) {
		if err := tool.ClearChain(c.table, c.name); err != nil {
			return false, err
		}
		for _, rule := range c.rules {
			if err := tool.Append(c.table, c.name, strings.Fields(rule)...); err != nil {
				return false, err
			}
		}
	}
	return placeJump(tool, c)
}

// removeChain deletes a chain and the jump to it, if the chain exists.
func removeChain(tool tables, c chain) error {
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
