package firewall

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
)

// memoryTables holds each chain's lines as iptables -S prints them.
type memoryTables struct {
	chains map[string][]string
	writes int
}

func (m *memoryTables) List(_, chain string) ([]string, error) {
	if m.chains[chain] == nil {
		return nil, errors.New("no such chain")
	}
	return m.chains[chain], nil
}

func (m *memoryTables) ClearChain(_, chain string) error {
	m.writes++
	m.chains[chain] = []string{"-N " + chain}
	return nil
}

func (m *memoryTables) Append(_, chain string, rule ...string) error {
	m.writes++
	m.chains[chain] = append(m.chains[chain], "-A "+chain+" "+strings.Join(rule, " "))
	return nil
}

func (m *memoryTables) ClearAndDeleteChain(_, chain string) error {
	m.writes++
	delete(m.chains, chain)
	return nil
}

func (m *memoryTables) Insert(_, chain string, position int, rule ...string) error {
	m.writes++
	m.chains[chain] = slices.Insert(m.chains[chain], position, "-A "+chain+" "+strings.Join(rule, " "))
	return nil
}

func (m *memoryTables) DeleteIfExists(_, chain string, rule ...string) error {
	m.writes++
	m.chains[chain] = slices.DeleteFunc(m.chains[chain], func(have string) bool { return have == "-A "+chain+" "+strings.Join(rule, " ") })
	return nil
}

func TestChainsAreRepairedThenLeftAlone(t *testing.T) {
	tool := &memoryTables{chains: map[string][]string{
		"FORWARD":         {"-P FORWARD ACCEPT", "-A FORWARD -j KUBE-FORWARD"},
		"POSTROUTING":     {"-P POSTROUTING ACCEPT"},
		"INPUT":           {"-P INPUT ACCEPT", "-A INPUT -j BOOTLET-INPUT"},
		"BOOTLET-INPUT":   {"-N BOOTLET-INPUT"},
		"BOOTLET-FORWARD": {"-N BOOTLET-FORWARD", "-A BOOTLET-FORWARD -j DROP"},
	}}
	for range 2 {
		tool.writes = 0
		for _, c := range planChains(hostports.Rules{PodRanges: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}}, true) {
			if _, err := syncChain(tool, c); err != nil {
				t.Fatal(err)
			}
		}
	}
	if tool.writes > 0 {
		t.Errorf("chains that were right got %d writes", tool.writes)
	}
	for chain, want := range map[string][]string{
		"FORWARD":         {"ACCEPT", "-j KUBE-FORWARD", "-j BOOTLET-FORWARD"},
		"POSTROUTING":     {"ACCEPT", "-j BOOTLET-MASQUERADE"},
		"INPUT":           {"ACCEPT"},
		"BOOTLET-INPUT":   nil,
		"BOOTLET-FORWARD": {"-N BOOTLET-FORWARD", "-s 10.244.0.0/16 -j ACCEPT", "-d 10.244.0.0/16 -j ACCEPT"},
		"BOOTLET-MASQUERADE": {
			"-N BOOTLET-MASQUERADE", "-d 10.244.0.0/16 -j RETURN", "-s 10.244.0.0/16 ! -d 224.0.0.0/4 -j MASQUERADE --random-fully",
		},
	} {
		if !slices.EqualFunc(tool.chains[chain], want, strings.HasSuffix) {
			t.Errorf("%s holds %q, want %q", chain, tool.chains[chain], want)
		}
	}
}

func TestTheJumpGoesBeforeTheFirstRuleThatRefusesAll(t *testing.T) {
	const jump = "-j BOOTLET-INPUT"
	others := map[string][]string{
		"LOGDROP":       {"-N LOGDROP", "-A LOGDROP -j DROP"},
		"ufw-not-local": {"-N ufw-not-local", "-A ufw-not-local -m addrtype --dst-type LOCAL -j RETURN", "-A ufw-not-local -j DROP"},
		"ufw-logging":   {"-N ufw-logging", `-A ufw-logging -m limit --limit 3/min --limit-burst 10 -j LOG --log-prefix "[UFW BLOCK] "`},
	}
	for name, c := range map[string]struct {
		before, after []string
		refuses       bool
	}{
		"no rules":              {},
		"a final REJECT":        {[]string{"-i lo -j ACCEPT"}, []string{"-j REJECT --reject-with icmp-host-prohibited"}, true},
		"one for each protocol": {nil, []string{"-p tcp -j REJECT --reject-with tcp-reset", "-j DROP"}, true},
		"new connections":       {nil, []string{"-m state --state NEW -j DROP"}, true},
		"with a comment":        {nil, []string{`-m comment --comment "-s the \"rest\"" -j DROP`}, true},
		"by another chain":      {nil, []string{"-j LOGDROP"}, true},
		"ufw":                   {[]string{"-j ufw-not-local"}, []string{"-j ufw-logging", "-j DROP"}, true},
		"a log of everything":   {[]string{"-j ufw-logging", "-s 192.0.2.1/32 -j DROP"}, []string{"-j LOG", "-j DROP"}, true},
		"only a log":            {before: []string{"-j LOG"}},
		"particular ones": {before: []string{
			"-s 192.0.2.0/24 -j DROP", "! -s 192.0.2.0/24 -p tcp -m tcp --dport 6443 -j LOGDROP", "-i eth1 -j REJECT", "-p icmp -j DROP",
			"-m conntrack --ctstate INVALID -j DROP", "-p tcp -m tcp --tcp-flags FIN,SYN NONE -j DROP", "-f -j DROP",
		}},
	} {
		lines := func(rules ...string) []string {
			all := []string{"-P INPUT ACCEPT"}
			for _, rule := range rules {
				all = append(all, "-A INPUT "+rule)
			}
			return all
		}
		rules, want := slices.Concat(c.before, c.after), lines(slices.Concat(c.before, []string{jump}, c.after)...)
		for _, start := range [][]string{rules, append(slices.Clone(rules), jump), append([]string{jump}, rules...)} {
			tool := &memoryTables{chains: maps.Clone(others)}
			tool.chains["INPUT"] = lines(start...)
			refuses, err := placeJump(tool, chain{parent: "INPUT", name: "BOOTLET-INPUT"})
			if err != nil || refuses != c.refuses || !slices.Equal(tool.chains["INPUT"], want) {
				t.Errorf("%s: %q became %q (%t, %v)", name, start, tool.chains["INPUT"], refuses, err)
			}
		}
	}
}
