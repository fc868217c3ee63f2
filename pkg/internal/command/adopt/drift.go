package adopt

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// drift is how the host's files differ from a kubelet that is in use. It holds names, and no values.
type drift struct {
	binary, config bool
	flags, env     []string
}

func compare(inUse, files nodestate.HostKubelet) drift {
	d := drift{
		binary: inUse.SHA256 != files.SHA256,
		config: !bytes.Equal(inUse.Config, files.Config),
		flags:  kubeletconfig.Flags(inUse.Flags).Differences(files.Flags),
	}
	before, after := map[string]string{}, map[string]string{}
	assign(before, inUse.Env)
	assign(after, files.Env)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if before[name] != after[name] && !describesUser(name) {
			d.env = append(d.env, name)
		}
	}
	slices.Sort(d.env)
	d.env = slices.Compact(d.env)
	return d
}

// describesUser knows the variables that systemd sets by itself, and that no file of the unit shows.
func describesUser(name string) bool {
	return slices.Contains([]string{"HOME", "LOGNAME", "SHELL", "USER"}, name)
}

func (d drift) any() bool { return d.String() != "" }

func (d drift) String() string {
	var parts []string
	if d.binary {
		parts = append(parts, "binary")
	}
	if len(d.flags) > 0 {
		parts = append(parts, "flags ("+strings.Join(d.flags, " ")+")")
	}
	if d.config {
		parts = append(parts, "config")
	}
	if len(d.env) > 0 {
		parts = append(parts, "environment ("+strings.Join(d.env, " ")+")")
	}
	return strings.Join(parts, ", ")
}
