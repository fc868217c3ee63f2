package certs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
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
	// stopGrace is short: etcd transfers its leadership at once, and then only waits for watches that never end.
	stopGrace = 2 * time.Second
)

// component is a control-plane container that reads some files only when it starts.
// The API server is not one: it reloads every leaf, and is rolled out again when a CA changes.
type component struct {
	name    string
	files   []string
	healthy func(ctx context.Context, pid int) error
}

func managerAndScheduler() []component {
	schedulerFiles := []string{nodestate.KubernetesDir + "/scheduler.conf", nodestate.CAFile}
	managerFiles := []string{
		nodestate.KubernetesDir + "/controller-manager.conf", nodestate.CAFile, inPKI(pki.SignerFile), inPKI(pki.ClusterCA + ".key"),
	}
	return []component{
		{names.ControllerManager, managerFiles, healthCheckOf("https://127.0.0.1:10257/healthz")},
		{names.Scheduler, schedulerFiles, healthCheckOf("https://127.0.0.1:10259/healthz")},
	}
}

// healthCheckOf returns a health check that requests url from one process, because a checkpoint may listen on the same port.
func healthCheckOf(url string) func(context.Context, int) error {
	return func(ctx context.Context, pid int) error {
		prober, err := reuseport.NewProber(url, pid, nil)
		if err != nil {
			return err
		}
		defer prober.Close()
		return prober.Check(ctx)
	}
}

func (m Manager) etcdComponent() component {
	return component{"etcd", []string{inPKI(pki.EtcdCA + ".crt")}, func(ctx context.Context, _ int) error {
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

// findContainers returns a component's running containers: the IDs of those that started before their files last changed, and the PIDs
// of the others.
func (m Manager) findContainers(ctx context.Context, comp component) (stale []string, fresh []int, err error) {
	containers, err := m.Runtime.Containers(ctx, names.Namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range containers {
		if !c.Running || c.Name != comp.name || comp.name == "etcd" && c.PodName != "etcd-"+m.Settings.Name {
			continue
		}
		details, err := m.Runtime.Inspect(ctx, c.ID)
		if err != nil {
			return nil, nil, err
		}
		began, err := processStartTime(linux.FindProcess(details.PID))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", comp.name, err)
		}
		if filesOf(m.Node).changedSince(began, comp.files) {
			stale = append(stale, c.ID)
		} else {
			fresh = append(fresh, details.PID)
		}
	}
	return stale, fresh, nil
}

// restartStaleComponents stops each component's containers that use old files, and waits for a healthy replacement, which the kubelet
// starts from the pod or its checkpoint.
func (m Manager) restartStaleComponents(ctx context.Context, components ...component) error {
	for _, comp := range components {
		err := wait.Until(ctx, comp.name+" to run with its new files", poll, m.Note, func(ctx context.Context) error {
			stale, fresh, err := m.findContainers(ctx, comp)
			if err != nil {
				return err
			}
			if len(stale) > 0 && !m.kubeletProcess().Alive() {
				return errors.New("no kubelet runs that would start it again: run 'systemctl start kubelet'")
			}
			for _, id := range stale {
				if err := m.Runtime.Stop(ctx, id, stopGrace); err != nil {
					return err
				}
			}
			err = fmt.Errorf("%s is not running", comp.name)
			for _, pid := range fresh {
				if err = comp.healthy(ctx, pid); err == nil {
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

func (m Manager) kubeletProcess() linux.Process {
	return seatdir.Open(m.Node, m.Settings, m.Runtime).Read().Kubelet
}

// restartStaleKubelet restarts the kubelet if it started before bootlet replaced its certificates, or before one of extraFiles
// changed. It does not start a kubelet that is stopped.
func (m Manager) restartStaleKubelet(ctx context.Context, extraFiles ...string) error {
	f := filesOf(m.Node)
	kubelet := m.kubeletProcess()
	if !kubelet.Alive() {
		return nil
	}
	began, err := processStartTime(kubelet)
	if err != nil || !f.changedSince(began, append(f.kubeletCertsFromBootlet(), extraFiles...)) {
		return err
	}
	return systemd.Restart(ctx, nodestate.KubeletUnit)
}

// restartKubeletAndWait restarts the kubelet if it uses old certificates or an old ca.crt, and waits until it is healthy.
// Call it after the containers are restarted: a kubelet that starts while the API is down does not know their pods.
func (m Manager) restartKubeletAndWait(ctx context.Context) error {
	if err := m.restartStaleKubelet(ctx, nodestate.CAFile); err != nil {
		return err
	}
	return wait.Until(ctx, "the kubelet", poll, m.Note, nodestate.CheckKubelet)
}

// tick is the unit of a process's start in /proc, on every architecture that Kubernetes runs on.
const tick = 10 * time.Millisecond

// processStartTime returns when a process started, by the current wall clock even if that was set since. It rounds down.
func processStartTime(process linux.Process) (time.Time, error) {
	ticks, err := strconv.ParseInt(process.Start, 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("process %d has ended", process.PID)
	}
	now := time.Now()
	up, err := linux.Uptime()
	if err != nil {
		return time.Time{}, err
	}
	// A file's time lags by up to a tick too.
	return now.Add(time.Duration(ticks-1)*tick - up), nil
}

// changedSince reports whether one of the files was modified after began. Callers pass a process's start time, so a pending restart is
// still found after bootlet is killed. A file dated in the future is ignored, because it would cause endless restarts.
func (f nodeFiles) changedSince(began time.Time, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Lstat(f.Path(path))
		return err == nil && info.ModTime().After(began) && !info.ModTime().After(time.Now())
	})
}

// kubeletCertsFromBootlet returns the kubelet's certificate files that bootlet wrote. The kubelet reads them only at its start.
func (f nodeFiles) kubeletCertsFromBootlet() (paths []string) {
	for _, link := range []string{nodestate.KubeletClientCert, nodestate.KubeletServerCert} {
		if target, _ := os.Readlink(f.Path(link)); strings.HasSuffix(target, renewedSuffix) {
			paths = append(paths, link, renewedFile(link))
		}
	}
	return paths
}
