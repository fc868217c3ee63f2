package diagnose

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// machine is the host that is diagnosed.
type machine struct {
	nodestate.Node
	journal func(ctx context.Context, unit string, lines int) ([]byte, error)
}

// isMissing reports whether path is known not to exist. It returns false after any other error.
func (m machine) isMissing(path string) bool {
	_, err := os.Stat(m.Path(path))
	return errors.Is(err, fs.ErrNotExist)
}

func stateFile[T any](dir statefile.Dir, name string) statefile.File[T] {
	return statefile.File[T]{Dir: dir, Name: name, Version: 1}
}

// nodeConfig is a node's Setup, with the settings that say which files and servers to check.
type nodeConfig struct {
	Setup
	// cluster is known on bootlet's own control-plane nodes, unless bootstrap.json is lost.
	cluster   config.Cluster
	servers   nodestate.Servers
	addresses []string
}

// readNodeConfig reads the node's stored state. It returns nil for a host that is not a node.
func (m machine) readNodeConfig(context.Context) (*nodeConfig, error) {
	origin := host.OriginOf(m.Node)
	setup, _ := m.Setup() // a node runs without it
	if origin == host.Untouched && setup.Role() == nodestate.Blank {
		return nil, nil
	}
	settings, err := m.Settings()
	p := &nodeConfig{cluster: setup.Cluster, addresses: settings.Addresses, Setup: Setup{
		Name: settings.Name, RuntimeSocket: settings.RuntimeSocket, SettingsErr: err,
		Phase: setup.Phase, Joined: setup.Joined, Adopted: origin == host.Adopted,
		Recovering: !m.isMissing(filepath.Join(nodestate.StateDir, nodestate.RecoveryJournal)),
	}}
	p.servers = m.Servers() // an adopted node has none
	p.ControlPlane = p.servers.Local || setup.Role() == nodestate.ControlPlane
	p.RunsEtcd = !m.isMissing(nodestate.EtcdManifest) ||
		p.ControlPlane && setup.Role() != nodestate.Blank && setup.Cluster.Etcd.External == nil
	if p.Adopted {
		p.ControlPlane = !m.isMissing(nodestate.StaticPodDir + "/" + names.APIServer + ".yaml")
	}
	return p, nil
}

// gatherHost runs all the queries about this host concurrently, and sets observed.Host. It returns the node's local status.
func (m machine) gatherHost(ctx context.Context, observed *Observations) *status.LocalNode {
	p, err := startQuery(ctx, m.readNodeConfig)()
	if err != nil {
		p = &nodeConfig{Setup: Setup{SettingsErr: errors.New("the disk does not answer")}}
	} else if p == nil {
		observed.Unchecked = append(observed.Unchecked, "this host, only the cluster: it is not a node")
		return nil
	}
	local := startQuery(ctx, func(context.Context) (*status.LocalNode, error) { return status.ReadLocal(m.Node), nil })
	files := startQuery(ctx, func(context.Context) (Files, error) { return m.readFiles(p), nil })
	backup := startQuery(ctx, func(context.Context) (string, error) { return m.newestBackup(p), nil })
	disks := startQuery(ctx, func(context.Context) ([]Disk, error) { return m.readDisks(p), nil })
	units := startQuery(ctx, p.unitStates)
	containers := startQuery(ctx, p.controlPlaneContainers)
	etcd := startQuery(ctx, func(ctx context.Context) (string, error) {
		if !p.RunsEtcd {
			return "", nil
		}
		return probeEtcd(ctx, etcdHealthURL)
	})
	servers := startQuery(ctx, func(ctx context.Context) ([]Server, error) {
		return probeAPIServers(ctx, m.Path(nodestate.CAFile), p.apiServers())
	})

	h := &Host{Setup: p.Setup}
	h.Units, h.SystemdErr = units()
	h.Containers, h.RuntimeErr = containers()
	h.Etcd.Reason, h.Etcd.Err = etcd()
	h.Files, err = files()
	observed.recordError("this node's files", err)
	h.NewestBackup, err = backup()
	observed.recordError("the directory of backups", err)
	h.Disks, err = disks()
	observed.recordError("this node's disks", err)
	h.Servers, err = servers()
	observed.recordError("the API servers one by one", err)
	seat, err := local()
	observed.recordError("this node's kubelet", err)
	observed.Host = h
	return seat
}

// units returns bootlet's systemd units that should run on this node.
func (s Setup) units() []string {
	return slices.DeleteFunc(host.Units(), func(unit string) bool { return s.Adopted && unit == nodestate.ProxyUnit })
}
