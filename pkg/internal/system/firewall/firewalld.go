package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	firewalldDir  = "/etc/firewalld"
	firewalldUnit = "firewalld.service"
	// reloadMarker exists from a change of the policies until firewalld has read them.
	reloadMarker = firewalldDir + "/policies/.bootlet-reload"
)

// policies returns the content of bootlet's two firewalld policies, by name. One with no rules is empty.
// Policies leave the administrator's zones as they are, and their positive priority lets the zones' own rules decide first.
func policies(r hostports.Rules) map[string]string {
	var input, forward []string
	accept := func(direction string, addresses netip.Prefix, match string) string {
		family := "ipv6"
		if addresses.Addr().Is4() {
			family = "ipv4"
		}
		return fmt.Sprintf(`  <rule family="%s"><%s address="%s"/>%s<accept/></rule>`+"\n", family, direction, addresses, match)
	}
	for _, source := range r.Sources {
		for _, port := range r.TCP {
			input = append(input, accept("source", source, fmt.Sprintf(`<port port="%d" protocol="tcp"/>`, port)))
		}
		for _, port := range r.UDP {
			input = append(input, accept("source", source, fmt.Sprintf(`<port port="%d" protocol="udp"/>`, port)))
		}
	}
	for _, pods := range r.PodRanges {
		forward = append(forward, accept("source", pods, ""), accept("destination", pods, ""))
	}
	policy := func(egress string, rules []string) string {
		if len(rules) == 0 || !r.OpensPorts() {
			return ""
		}
		return "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<!-- Written by bootlet. -->\n<policy priority=\"100\" target=\"CONTINUE\">\n" +
			`  <ingress-zone name="ANY"/><egress-zone name="` + egress + "\"/>\n" + strings.Join(rules, "") + "</policy>\n"
	}
	return map[string]string{"bootlet-input": policy("HOST", input), "bootlet-forward": policy("ANY", forward)}
}

// syncFirewalld writes or removes bootlet's policies if firewalld is installed, and reloads it if it runs and they have changed.
// It reports whether firewalld runs.
func syncFirewalld(ctx context.Context, node nodestate.Node, r hostports.Rules) (runs bool, err error) {
	if !node.Has(firewalldDir) {
		return false, nil
	}
	for name, content := range policies(r) {
		path := node.Path(firewalldDir, "policies", name+".xml")
		if present, _ := os.ReadFile(path); string(present) == content {
			continue
		}
		if err := fsutil.WriteFile(node.Path(reloadMarker), nil, 0o644); err != nil {
			return false, err
		}
		if content == "" {
			err = fsutil.Remove(path)
		} else {
			err = fsutil.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			return false, err
		}
	}
	state, err := systemd.ActiveState(ctx, firewalldUnit)
	if runs = state != "inactive" && state != "failed"; err != nil || !node.Has(reloadMarker) {
		return runs, err
	}
	if runs {
		if _, err := linux.Run(exec.CommandContext(ctx, "firewall-cmd", "--reload")); err != nil {
			return runs, fmt.Errorf("reload firewalld: %w", err)
		}
	}
	return runs, fsutil.Remove(node.Path(reloadMarker))
}
