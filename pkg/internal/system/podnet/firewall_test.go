package podnet

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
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

func (m *memoryTables) AppendUnique(table, chain string, rule ...string) error {
	if slices.Contains(m.chains[chain], "-A "+chain+" "+strings.Join(rule, " ")) {
		return nil
	}
	return m.Append(table, chain, rule...)
}

func TestChainsAreRepairedThenLeftAlone(t *testing.T) {
	tool := &memoryTables{chains: map[string][]string{
		"FORWARD":         {"-A FORWARD -j KUBE-FORWARD"},
		"BOOTLET-FORWARD": {"-N BOOTLET-FORWARD", "-A BOOTLET-FORWARD -j DROP"},
	}}
	for range 2 {
		tool.writes = 0
		for _, c := range planChains([]netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}, true) {
			if err := syncChain(tool, c); err != nil {
				t.Fatal(err)
			}
		}
	}
	if tool.writes > 0 {
		t.Errorf("chains that were right got %d writes", tool.writes)
	}
	for chain, want := range map[string][]string{
		"FORWARD":         {"-j KUBE-FORWARD", "-j BOOTLET-FORWARD"},
		"POSTROUTING":     {"-j BOOTLET-MASQUERADE"},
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
