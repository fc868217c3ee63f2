package podnet

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// ConfigName is the name of bootlet's file in the CNI config directory. A runtime uses only the file that sorts first.
const ConfigName = "10-bootlet.conflist"

// OtherConfig is another pod network's file in the CNI config directory.
type OtherConfig struct {
	Name     string
	Modified time.Time
}

// Wins reports whether the runtime prefers the file to bootlet's.
func (c OtherConfig) Wins() bool { return c.Name < ConfigName }

// OtherConfigs lists the files of other pod networks, in the order in which a runtime prefers them. It leaves out those that
// come with Podman and CRI-O, and those of Multus, which calls the network that follows it.
func OtherConfigs(node nodestate.Node) (others []OtherConfig) {
	entries, _ := os.ReadDir(node.Path(nodestate.CNIConfDir)) // a missing directory has none
	harmless := regexp.MustCompile(`podman|crio|multus|loopback|nerdctl`)
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		isConfig := slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(name))
		if err == nil && isConfig && !entry.IsDir() && name != ConfigName && !harmless.MatchString(name) {
			others = append(others, OtherConfig{name, info.ModTime()})
		}
	}
	return others
}

// Plugins returns the names of the CNI plugins that the file calls.
func (c OtherConfig) Plugins(node nodestate.Node) (names []string, err error) {
	const maxSize = 1 << 20
	type plugin struct {
		Type string
		IPAM struct{ Type string }
	}
	var config struct {
		plugin
		Plugins []plugin
	}
	data, err := fsutil.ReadFile(node.Path(nodestate.CNIConfDir, c.Name), maxSize)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		return nil, fmt.Errorf("%s/%s: %w", nodestate.CNIConfDir, c.Name, err)
	}
	for _, p := range append(config.Plugins, config.plugin) {
		names = append(names, p.Type, p.IPAM.Type)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), nil
}
