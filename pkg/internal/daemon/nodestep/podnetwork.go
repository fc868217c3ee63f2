package nodestep

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/firewall"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// networkChangeMarker exists from a change of podNetwork.disabled until this node's pods are in the new network.
	networkChangeMarker = nodestate.StateDir + "/pod-network-change"
	// configReloadTime is ample for a runtime to read its CNI config again. containerd watches the directory.
	configReloadTime = time.Second
	podGrace         = 30 * time.Second
)

// checkNetworkChange returns an error unless the runtime would use a working config once bootlet's is gone, or else would use bootlet's.
func (e *Executor) checkNetworkChange(ctx context.Context, disables bool) error {
	others := podnet.OtherConfigs(e.Node)
	switch {
	case !disables && len(others) > 0:
		return hint.Errorf("another pod network has its config in %s", path.Join(nodestate.CNIConfDir, others[0].Name)).
			Fix("uninstall that network, remove that file on each node, and run `bootlet operation retry`")
	case !disables:
		return nil
	case len(others) == 0:
		return hint.Errorf("no other pod network has a config in %s, so the node's pods would have none", nodestate.CNIConfDir).
			Fix("install yours, wait until its pod runs on each node, and run `bootlet operation retry`")
	}
	dirs, dirsErr := preflight.CNIBinDirs(ctx, e.Runtime)
	plugins, pluginsErr := others[0].Plugins(e.Node)
	if err := errors.Join(dirsErr, pluginsErr); err != nil {
		return err
	}
	for _, plugin := range plugins {
		if !slices.ContainsFunc(dirs, func(dir string) bool { return e.Node.Has(dir, plugin) }) {
			return hint.Errorf("%s needs the CNI plugin %.60q, which is not in %s, where the runtime looks", others[0].Name, plugin, dirs[0]).
				Fix("have your pod network install its plugins there, or change the runtime's bin_dir; then run `bootlet operation retry`")
		}
	}
	return nil
}

// finishNetworkChange removes bootlet's pod network or waits for it, if that has changed, and moves the node's pods to the new one.
func (e *Executor) finishNetworkChange(ctx context.Context) error {
	if !e.Node.Has(networkChangeMarker) {
		return nil
	}
	var err error
	if len(e.Settings.PodCIDRs) == 0 {
		err = podnet.Remove(ctx)
	} else {
		err = wait.Until(ctx, "bootlet's CNI config", poll, nil, func(context.Context) error {
			_, err := os.Stat(e.Node.Path(nodestate.CNIConfDir, podnet.ConfigName))
			return err
		})
	}
	// The runtime asks the new network to release the old pods, which leaves their host ports leading nowhere.
	if err := cmp.Or(err, firewall.ClearHostPorts(), wait.Sleep(ctx, e.Settings.Seat.ScaleDuration(configReloadTime))); err != nil {
		return err
	}
	if err := e.Runtime.StopNetworkedPods(ctx, podGrace); err != nil {
		return err
	}
	return fsutil.Remove(e.Node.Path(networkChangeMarker))
}
