package nft

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// ipFamily describes where a packet of one IP family has its addresses.
type ipFamily struct {
	set                 string
	protocol            byte
	key                 nftables.SetDatatype
	source, destination uint32
}

func ipFamilies() []ipFamily {
	return []ipFamily{{"nodes4", unix.NFPROTO_IPV4, nftables.TypeIPAddr, 12, 16}, {"nodes6", unix.NFPROTO_IPV6, nftables.TypeIP6Addr, 8, 24}}
}

// SyncTunnelFilter lets only those nodes send to a UDP port of this host, and keeps this host's pods from sending to theirs.
// VXLAN has no authentication, so anyone else could use it to pose as any pod. It changes nothing that is right already.
func SyncTunnelFilter(port uint16, nodes []netip.Addr) error {
	conn, table := new(nftables.Conn), inetTable(TunnelTable)
	if slices.Equal(filteredNodes(conn, table), slices.Compact(slices.SortedFunc(slices.Values(nodes), netip.Addr.Compare))) {
		return nil
	}
	// Adding the table first makes its deletion succeed. The kernel applies all of this at once.
	conn.DelTable(conn.AddTable(table))
	conn.AddTable(table)
	addChain := func(name string, hook *nftables.ChainHook) *nftables.Chain {
		return conn.AddChain(&nftables.Chain{
			Name: name, Table: table, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityFilter,
		})
	}
	input, forward := addChain("input", nftables.ChainHookInput), addChain("forward", nftables.ChainHookForward)
	var problems []error
	for _, family := range ipFamilies() {
		set := &nftables.Set{Table: table, Name: family.set, KeyType: family.key}
		problems = append(problems, conn.AddSet(set, nil))
		// One netlink attribute holds at most 64 KiB.
		for elements := range slices.Chunk(family.elements(nodes), 1000) {
			problems = append(problems, conn.SetAddElements(set, elements))
		}
		inSet := expr.Lookup{SourceRegister: 1, SetName: set.Name, SetID: set.ID}
		conn.AddRule(&nftables.Rule{Table: table, Chain: forward, Exprs: family.dropRule(port, family.destination, inSet)})
		inSet.Invert = true
		conn.AddRule(&nftables.Rule{Table: table, Chain: input, Exprs: family.dropRule(port, family.source, inSet)})
	}
	if err := errors.Join(append(problems, conn.Flush())...); err != nil {
		return fmt.Errorf("write the nftables table %s: %w", TunnelTable, err)
	}
	return nil
}

// filteredNodes returns the sorted addresses in the table's sets. It returns none if the table is missing or has lost its rules.
func filteredNodes(conn *nftables.Conn, table *nftables.Table) (nodes []netip.Addr) {
	if rules, _ := conn.GetRules(table, &nftables.Chain{Name: "input"}); len(rules) == 0 {
		return nil
	}
	for _, family := range ipFamilies() {
		elements, _ := conn.GetSetElements(&nftables.Set{Table: table, Name: family.set}) // the table is then written again
		for _, element := range elements {
			address, _ := netip.AddrFromSlice(element.Key)
			nodes = append(nodes, address)
		}
	}
	slices.SortFunc(nodes, netip.Addr.Compare)
	return nodes
}

func (f ipFamily) elements(addresses []netip.Addr) (elements []nftables.SetElement) {
	for _, address := range addresses {
		if key := address.AsSlice(); len(key) == int(f.key.Bytes) {
			elements = append(elements, nftables.SetElement{Key: key})
		}
	}
	return elements
}

// dropRule drops the packets to a UDP port whose address at that offset in the IP header passes lookup.
func (f ipFamily) dropRule(port uint16, offset uint32, lookup expr.Lookup) []expr.Any {
	equals := func(data ...byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data} }
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, equals(f.protocol),
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, equals(unix.IPPROTO_UDP),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}, equals(binaryutil.BigEndian.PutUint16(port)...),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: f.key.Bytes}, &lookup,
		&expr.Verdict{Kind: expr.VerdictDrop},
	}
}
