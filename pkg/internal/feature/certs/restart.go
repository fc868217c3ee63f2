package certs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	poll = 250 * time.Millisecond
	// stopGrace is short: etcd hands over its leadership at once, and then only waits for watches that never end.
	stopGrace = 2 * time.Second
)

// reader is a container that reads some files only when it starts. The API server is not
// among them: it reloads every leaf, and is rolled out anew when an authority changes.
type reader struct {
	name    string
	files   []string
	healthy func(ctx context.Context, pid int) error
}

func leaders() []reader {
	schedulerFiles := []string{nodestate.KubernetesDir + "/scheduler.conf", nodestate.CAFile}
	managerFiles := []string{
		nodestate.KubernetesDir + "/controller-manager.conf", nodestate.CAFile, inPKI(pki.SignerFile), inPKI(pki.ClusterCA + ".key"),
	}
	return []reader{
		{names.ControllerManager, managerFiles, answers("https://127.0.0.1:10257/healthz")},
		{names.Scheduler, schedulerFiles, answers("https://127.0.0.1:10259/healthz")},
	}
}

// answers asks the process itself, since a checkpoint may share its port.
func answers(url string) func(context.Context, int) error {
	return func(ctx context.Context, pid int) error {
		prober, err := reuseport.NewProber(url, pid, nil)
		if err != nil {
			return err
		}
		defer prober.Close()
		return prober.Check(ctx)
	}
}

func (m Manager) etcdMember() reader {
	return reader{"etcd", []string{inPKI(pki.EtcdCA + ".crt")}, func(ctx context.Context, _ int) error {
		client, err := etcd.Dial(m.Node, m.Settings.Addresses[:1]...)
		if err != nil {
			return err
		}
		members, err := client.Members(ctx)
		if err != nil {
			return err
		}
		if !client.Healthy(ctx, etcd.MemberAt(members, m.Settings.Addresses[0])) {
			return errors.New("this node's member does not serve")
		}
		return nil
	}}
}

// copies sorts a reader's running containers: the IDs of those that have missed a change, and the processes of the others.
func (m Manager) copies(ctx context.Context, r reader) (stale []string, fresh []int, err error) {
	containers, err := m.Runtime.Containers(ctx, names.Namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range containers {
		if !c.Running || c.Name != r.name || r.name == "etcd" && c.PodName != "etcd-"+m.Settings.Name {
			continue
		}
		details, err := m.Runtime.Inspect(ctx, c.ID)
		if err != nil {
			return nil, nil, err
		}
		began, err := startOf(linux.FindProcess(details.PID))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", r.name, err)
		}
		if filesOf(m.Node).changedSince(began, r.files) {
			stale = append(stale, c.ID)
		} else {
			fresh = append(fresh, details.PID)
		}
	}
	return stale, fresh, nil
}

// refresh stops each reader's stale containers, which the kubelet or a checkpoint then replaces, and waits for a healthy one.
func (m Manager) refresh(ctx context.Context, readers ...reader) error {
	for _, r := range readers {
		err := wait.Until(ctx, r.name+" to run with its new files", poll, m.Note, func(ctx context.Context) error {
			stale, fresh, err := m.copies(ctx, r)
			if err != nil {
				return err
			}
			if len(stale) > 0 && !m.kubelet().Alive() {
				return errors.New("no kubelet runs that would start it again: run 'systemctl start kubelet'")
			}
			for _, id := range stale {
				if err := m.Runtime.Stop(ctx, id, stopGrace); err != nil {
					return err
				}
			}
			err = fmt.Errorf("%s is not running", r.name)
			for _, pid := range fresh {
				if err = r.healthy(ctx, pid); err == nil {
					break
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m Manager) kubelet() linux.Process {
	return seatdir.Open(m.Node, m.Settings, m.Runtime).Look().Kubelet
}

// restartKubelet restarts one that has missed a change to its certificates or to more. It starts none that is stopped.
func (m Manager) restartKubelet(ctx context.Context, more ...string) error {
	f := filesOf(m.Node)
	kubelet := m.kubelet()
	if !kubelet.Alive() {
		return nil
	}
	began, err := startOf(kubelet)
	if err != nil || !f.changedSince(began, append(f.givenToKubelet(), more...)) {
		return err
	}
	return systemd.Restart(ctx, nodestate.KubeletUnit)
}

// refreshKubelet comes after the containers: a kubelet that starts while the API is down does not know their pods.
func (m Manager) refreshKubelet(ctx context.Context) error {
	if err := m.restartKubelet(ctx, nodestate.CAFile); err != nil {
		return err
	}
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	return wait.Until(ctx, "the kubelet", poll, m.Note, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return probe.Check(ctx)
	})
}
