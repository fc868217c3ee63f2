// Package firewall lets a node's traffic through the host's packet filters: iptables, and so ufw, and firewalld.
// It adds only chains and files of its own.
package firewall

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coreos/go-iptables/iptables"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
)

// Sync makes the host's filters match the rules, and changes nothing that is right already.
// It reports whether the host has a firewall, whose reload may remove bootlet's chains.
func Sync(ctx context.Context, node nodestate.Node, rules hostports.Rules) (hasFirewall bool, err error) {
	// firewalld is first, since its reload may flush iptables.
	hasFirewall, err = syncFirewalld(ctx, node, rules)
	problems := []error{err}
	for _, family := range families() {
		if err := ctx.Err(); err != nil {
			return hasFirewall, err
		}
		own := rules.OfFamily(family == iptables.ProtocolIPv4)
		tool, err := openTables(family)
		if err != nil {
			// Where there is no iptables, there is no chain to remove, and none that refuses a port.
			if len(own.PodRanges) > 0 {
				problems = append(problems,
					fmt.Errorf("pods in %s cannot reach beyond the cluster until iptables is installed: %w", own.PodRanges[0], err))
			}
			continue
		}
		for _, c := range planChains(own, tool.HasRandomFully()) {
			refuses, err := syncChain(tool, c)
			hasFirewall, problems = hasFirewall || refuses, append(problems, err)
		}
	}
	return hasFirewall, errors.Join(problems...)
}

// Remove undoes Sync.
func Remove(ctx context.Context, node nodestate.Node) error {
	_, err := Sync(ctx, node, hostports.Rules{})
	return err
}

// IsIntact reports whether the last jump that Sync makes in each IP family is still there. It costs far less than Sync.
func IsIntact(rules hostports.Rules) bool {
	for _, family := range families() {
		chains := slices.DeleteFunc(planChains(rules.OfFamily(family == iptables.ProtocolIPv4), false),
			func(c chain) bool { return len(c.rules) == 0 })
		if len(chains) == 0 {
			continue
		}
		tool, err := openTables(family)
		if err != nil {
			continue
		}
		c := chains[len(chains)-1]
		if exists, _ := tool.Exists(c.table, c.parent, "-j", c.name); !exists {
			return false
		}
	}
	return true
}

// ClearHostPorts removes the rules with which the CNI plugin portmap forwards host ports to pods.
func ClearHostPorts() error {
	const table, name = "nat", "CNI-HOSTPORT-DNAT"
	var problems []error
	for _, family := range families() {
		if tool, err := openTables(family); err == nil {
			if exists, _ := tool.ChainExists(table, name); exists {
				problems = append(problems, tool.ClearChain(table, name))
			}
		}
	}
	return errors.Join(problems...)
}

// inputChain holds the rules that open the node's ports.
const inputChain = "BOOTLET-INPUT"

// HasOpenPorts reports whether bootlet has opened ports on this host, in iptables or in firewalld.
func HasOpenPorts(node nodestate.Node) bool {
	if found, _ := filepath.Glob(node.Path(firewalldDir, "policies/bootlet*.xml")); len(found) > 0 {
		return true
	}
	return slices.ContainsFunc(families(), func(family iptables.Protocol) bool {
		tool, err := openTables(family)
		if err != nil {
			return false
		}
		exists, _ := tool.ChainExists("filter", inputChain)
		return exists
	})
}
