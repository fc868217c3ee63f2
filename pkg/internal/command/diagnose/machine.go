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
	journal func(ctx context.Context, unit string) ([]byte, error)
}

// lacks is false when that is unknown.
func (m machine) lacks(path string) bool {
	_, err := os.Stat(m.Path(path))
	return errors.Is(err, fs.ErrNotExist)
}

func stateFile[T any](dir statefile.Dir, name string) statefile.File[T] {
	return statefile.File[T]{Dir: dir, Name: name, Version: 1}
}

// plan is a node's Setup, with what tells where to look further.
type plan struct {
	Setup
	// cluster is known on bootlet's own control-plane nodes, unless the record is lost.
	cluster   config.Cluster
	servers   nodestate.Servers
	addresses []string
}

// readPlan returns nil for a host that is not a node.
func (m machine) readPlan(context.Context) (*plan, error) {
	origin := host.OriginOf(m.Node)
	setup, _ := m.Setup() // a node runs without it
	if origin == host.Untouched && setup.Role() == nodestate.Blank {
		return nil, nil
	}
	settings, err := m.Settings()
	p := &plan{cluster: setup.Cluster, addresses: settings.Addresses, Setup: Setup{
		Name: settings.Name, RuntimeSocket: settings.RuntimeSocket, SettingsErr: err,
		Phase: setup.Phase, Joined: setup.Joined, Adopted: origin == host.Adopted,
		Recovering: !m.lacks(filepath.Join(nodestate.StateDir, nodestate.RecoveryJournal)),
	}}
	p.servers = m.Servers() // an adopted node has none
	p.ControlPlane = p.servers.Local || setup.Role() == nodestate.ControlPlane
	p.RunsEtcd = !m.lacks(nodestate.EtcdManifest) || p.ControlPlane && setup.Role() != nodestate.Blank && setup.Cluster.Etcd.External == nil
	if p.Adopted {
		p.ControlPlane = !m.lacks(nodestate.StaticPodDir + "/" + names.APIServer + ".yaml")
	}
	return p, nil
}

// look asks the host everything at once, and fills in facts.Host.
func (m machine) look(ctx context.Context, facts *Facts) *status.Local {
	p, err := ask(ctx, m.readPlan)()
	if err != nil {
		p = &plan{Setup: Setup{SettingsErr: errors.New("the disk does not answer")}}
	} else if p == nil {
		facts.Unchecked = append(facts.Unchecked, "this host, only the cluster: it is not a node")
		return nil
	}
	local := ask(ctx, func(context.Context) (*status.Local, error) { return status.ReadLocal(m.Node), nil })
	files := ask(ctx, func(context.Context) (Files, error) { return m.readFiles(p), nil })
	backup := ask(ctx, func(context.Context) (string, error) { return m.newestBackup(p), nil })
	disks := ask(ctx, func(context.Context) ([]Disk, error) { return m.readDisks(p), nil })
	units := ask(ctx, p.askUnits)
	containers := ask(ctx, p.askRuntime)
	etcd := ask(ctx, func(ctx context.Context) (string, error) {
		if !p.RunsEtcd {
			return "", nil
		}
		return askEtcd(ctx, etcdHealthURL)
	})
	servers := ask(ctx, func(ctx context.Context) ([]Server, error) {
		return askServers(ctx, m.Path(nodestate.CAFile), p.targets())
	})

	h := &Host{Setup: p.Setup}
	h.Units, h.SystemdErr = units()
	h.Containers, h.RuntimeErr = containers()
	h.Etcd.Reason, h.Etcd.Err = etcd()
	h.Files, err = files()
	facts.known("this node's files", err)
	h.NewestBackup, err = backup()
	facts.known("the directory of backups", err)
	h.Disks, err = disks()
	facts.known("this node's disks", err)
	h.Servers, err = servers()
	facts.known("the API servers one by one", err)
	seat, err := local()
	facts.known("this node's kubelet", err)
	facts.Host = h
	return seat
}

// units are those that should run.
func (s Setup) units() []string {
	return slices.DeleteFunc(host.Units(), func(unit string) bool { return s.Adopted && unit == nodestate.ProxyUnit })
}
