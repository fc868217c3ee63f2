package nft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

func inetTable(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyINet}
}

// RemoveTable deletes a table of the inet family, if the kernel has it.
func RemoveTable(name string) error {
	conn := new(nftables.Conn)
	// A kernel that cannot list tables has none.
	tables, _ := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	if !slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == name }) {
		return nil
	}
	conn.DelTable(inetTable(name))
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("remove the nftables table %s: %w", name, err)
	}
	return nil
}

// DroppingTables names the tables that drop incoming or forwarded packets by default, other than those of iptables and firewalld.
// No rule in another table can overrule them.
func DroppingTables() []string {
	chains, _ := new(nftables.Conn).ListChains() // a kernel that cannot list chains has none
	var names []string
	for _, c := range chains {
		filters := c.Hooknum != nil && (*c.Hooknum == *nftables.ChainHookInput || *c.Hooknum == *nftables.ChainHookForward)
		isIPTables := c.Table.Name == "filter" && c.Table.Family != nftables.TableFamilyINet && c.Name == strings.ToUpper(c.Name)
		if filters && c.Policy != nil && *c.Policy == nftables.ChainPolicyDrop && !isIPTables && c.Table.Name != "firewalld" {
			names = append(names, c.Table.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// CheckQueue returns an error unless the kernel can pass packets to a program, which is how NetworkPolicy is enforced.
// It adds and deletes such a rule in one transaction, so no packet ever meets it.
func CheckQueue() error {
	conn := new(nftables.Conn)
	table := conn.AddTable(inetTable("bootlet-check"))
	chain := conn.AddChain(&nftables.Chain{Name: "check", Table: table})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{&expr.Queue{}}})
	conn.DelTable(table)
	return conn.Flush()
}
