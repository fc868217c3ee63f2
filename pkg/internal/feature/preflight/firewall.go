package preflight

import (
	"context"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
)

// checkFirewall says what bootlet opens in a firewall, and warns of a filter that it cannot open.
func (in *inspection) checkFirewall(_ context.Context, f *findings) {
	needed := in.cluster
	needed.Profile, needed.Firewall = config.Standard, config.Firewall{}
	if tables := in.droppingTables(); len(tables) > 0 {
		f.warn("the nftables table "+strings.Join(tables, " and ")+" drops what it does not accept, and bootlet does not edit it",
			"accept there: "+hostports.For(needed, in.role == ControlPlane).String())
	}
	if rules := hostports.For(in.cluster, in.role == ControlPlane); rules.OpensPorts() {
		f.okIfEmpty("bootlet opens " + rules.String())
	}
	f.okIfEmpty("yours to open: " + hostports.For(needed, in.role == ControlPlane).String())
}
