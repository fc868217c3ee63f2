package nodestep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// etcdStartTimeout is for this node's member to start, and etcdHealthTimeout for members that have just restarted elsewhere.
	etcdStartTimeout  = 4 * time.Minute
	etcdHealthTimeout = 30 * time.Second
	// etcdGrace lets a leader hand over its leadership. After that, etcd only waits for watches that never end.
	etcdGrace = 2 * time.Second
)

// checkEtcd waits until every member is healthy or, with keepQuorum, until the others have a quorum without this
// node. A node with no member passes.
func (e *Executor) checkEtcd(ctx context.Context, keepQuorum bool) error {
	if _, err := os.Stat(e.Node.Path(nodestate.EtcdManifest)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	client, err := etcd.Dial(e.Node, "127.0.0.1")
	if err != nil {
		return err
	}
	return wait.Options{Interval: poll, Timeout: etcdHealthTimeout}.Until(ctx, "etcd to be healthy", func(ctx context.Context) error {
		members, err := client.Members(ctx)
		if err != nil {
			return err
		}
		healthy := client.HealthOf(ctx, members)
		if keepQuorum {
			return etcd.CheckAbsence(members, healthy, e.Settings.Name)
		}
		if i := slices.IndexFunc(members, func(m etcd.Member) bool { return !healthy[m.ID] }); i >= 0 {
			return fmt.Errorf("its member %s is down", members[i])
		}
		return nil
	})
}

// updateEtcd restarts etcd with the manifest for the next settings, and restores the last good manifest if that fails.
func (e *Executor) updateEtcd(ctx context.Context, next config.Cluster) error {
	wanted, wantedErr := install.ExistingEtcdPod(next)
	present, presentErr := os.ReadFile(e.Node.Path(nodestate.EtcdManifest))
	if err := errors.Join(wantedErr, presentErr); err != nil || bytes.Equal(wanted, present) {
		return err
	}
	// The pull must not happen while the member is down.
	if err := cmp.Or(e.pullImages(ctx, manifest.EtcdImage(next)), e.checkEtcd(ctx, false)); err != nil {
		return err
	}
	if err := fsutil.WriteFile(e.Node.Path(nodestate.LastGoodEtcdManifest), present, 0o600); err != nil {
		return err
	}
	if err := staticpod.Write(e.Node.Path(nodestate.EtcdManifest), wanted, e.warn); err != nil {
		return err
	}
	return e.finishEtcdTrial(ctx, e.restartEtcd)
}

// finishEtcdTrial completes the trial of a new etcd manifest, if one is under way, and restores the last good
// manifest if etcd fails. run starts etcd from its manifest, and waits until it serves.
func (e *Executor) finishEtcdTrial(ctx context.Context, run func(context.Context) error) error {
	lastGood, err := os.ReadFile(e.Node.Path(nodestate.LastGoodEtcdManifest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	failure := run(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if failure != nil {
		if err := cmp.Or(staticpod.Write(e.Node.Path(nodestate.EtcdManifest), lastGood, e.warn), run(ctx)); err != nil {
			return fmt.Errorf("%w\nits last good manifest did not bring it back: %w", failure, err)
		}
		failure = fmt.Errorf("%w\nit is back on its last good manifest", failure)
	}
	return errors.Join(failure, fsutil.Remove(e.Node.Path(nodestate.LastGoodEtcdManifest)))
}

// restartEtcd replaces the member's pod with the one in the manifest. Meanwhile it stops the API proxy, so that
// the kubelet's requests fail at once. An API server with no etcd holds each request for half a minute, and a
// kubelet starts no static pod until its request for the mirror pod has returned.
func (e *Executor) restartEtcd(ctx context.Context) (err error) {
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, systemd.Start(ctx, nodestate.ProxyUnit), systemd.Restart(ctx, nodestate.KubeletUnit))
	}()
	uid, err := e.etcdPodUID()
	if err != nil {
		return err
	}
	if err := errors.Join(systemd.Stop(ctx, nodestate.KubeletUnit), systemd.Stop(ctx, nodestate.ProxyUnit)); err != nil {
		return err
	}
	containers, err := e.Runtime.Containers(ctx, names.Namespace)
	for _, c := range containers {
		// Exited containers of the new pod are removed too, since they would make the kubelet back off.
		if e.isEtcdContainer(c) && (c.PodUID != uid || !c.Running) {
			err = errors.Join(err, e.Runtime.Stop(ctx, c.ID, etcdGrace), e.Runtime.Remove(ctx, c.ID))
		}
	}
	if err := errors.Join(err, systemd.Start(ctx, nodestate.KubeletUnit)); err != nil {
		return err
	}
	return e.waitForEtcd(ctx, 0)
}

func (e *Executor) etcdPodUID() (string, error) {
	manifest, err := os.ReadFile(e.Node.Path(nodestate.EtcdManifest))
	var pod corev1.Pod
	err = errors.Join(err, yaml.Unmarshal(manifest, &pod))
	return string(pod.UID), err
}

func (e *Executor) isEtcdContainer(c cri.Container) bool { return c.PodName == "etcd-"+e.Settings.Name }

// waitForEtcd waits until the manifest's pod serves, and fails once its container has exited more than allowedExits times.
func (e *Executor) waitForEtcd(ctx context.Context, allowedExits int) error {
	uid, err := e.etcdPodUID()
	if err != nil {
		return err
	}
	client, err := etcd.Dial(e.Node, "127.0.0.1")
	if err != nil {
		return err
	}
	began := time.Now().Add(-time.Second)
	exits := cri.Exits{}
	isNew := func(c cri.Container) bool { return c.PodUID == uid && c.Created.After(began) }
	return wait.Options{Interval: poll, Timeout: etcdStartTimeout}.Until(ctx, "etcd", func(ctx context.Context) error {
		for _, details := range exits.Collect(ctx, e.Runtime, isNew) {
			if len(exits) > allowedExits {
				return wait.Permanent(errors.New("etcd cannot start: " + etcdLogTail(details)))
			}
		}
		containers, err := e.Runtime.Containers(ctx, names.Namespace)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(containers, func(c cri.Container) bool { return c.PodUID == uid && c.Running }) {
			return errors.New("its new container does not run")
		}
		members, err := client.Members(ctx)
		isOwnAndHealthy := func(m etcd.Member) bool { return m.Name == e.Settings.Name && client.Healthy(ctx, m) }
		if err == nil && !slices.ContainsFunc(members, isOwnAndHealthy) {
			err = errors.New("this node's member does not answer")
		}
		return err
	})
}

// etcdLogTail returns the log lines that explain why etcd exited: the complaint about a flag, which the usage
// text follows, or else the last two.
func etcdLogTail(details cri.Details) string {
	lines := details.LastLines(math.MaxInt)
	for _, line := range lines {
		if strings.HasPrefix(line, "flag ") || strings.HasPrefix(line, "invalid ") {
			return line
		}
	}
	lines = lines[max(0, len(lines)-2):]
	for i, line := range lines {
		lines[i] = etcd.LogMessage(line)
	}
	return strings.Join(lines, "\n")
}
