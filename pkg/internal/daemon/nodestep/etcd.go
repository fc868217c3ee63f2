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
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// etcdPatience is for a member to start, and settlePatience for one that has just done so elsewhere.
	etcdPatience   = 4 * time.Minute
	settlePatience = 30 * time.Second
	// etcdGrace lets a leader hand over. After that etcd only waits for watches that never end.
	etcdGrace = 2 * time.Second
)

// checkEtcd wants every member healthy or, with spare, enough of the others. A node with no member passes.
func (r *Runner) checkEtcd(ctx context.Context, spare bool) error {
	if _, err := os.Stat(r.Node.Path(nodestate.EtcdManifest)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	client, err := etcd.Dial(r.Node, "127.0.0.1")
	if err != nil {
		return err
	}
	return wait.Options{Interval: poll, Timeout: settlePatience}.Until(ctx, "etcd to be healthy", func(ctx context.Context) error {
		members, err := client.Members(ctx)
		if err != nil {
			return err
		}
		healthy := client.HealthOf(ctx, members)
		if spare {
			return etcd.CheckAbsence(members, healthy, r.Settings.Name)
		}
		if i := slices.IndexFunc(members, func(m etcd.Member) bool { return !healthy[m.ID] }); i >= 0 {
			return fmt.Errorf("its member %s is down", members[i])
		}
		return nil
	})
}

// moveEtcd tries a new manifest, and puts the last good one back if that fails.
func (r *Runner) moveEtcd(ctx context.Context, next config.Cluster) error {
	wanted, wantedErr := install.ExistingEtcdPod(next)
	present, presentErr := os.ReadFile(r.Node.Path(nodestate.EtcdManifest))
	if err := errors.Join(wantedErr, presentErr); err != nil || bytes.Equal(wanted, present) {
		return err
	}
	if err := r.checkEtcd(ctx, false); err != nil {
		return err
	}
	if err := fsutil.WriteFile(r.Node.Path(nodestate.LastGoodEtcdManifest), present, 0o600); err != nil {
		return err
	}
	if err := staticpod.Write(r.Node.Path(nodestate.EtcdManifest), wanted, r.warn); err != nil {
		return err
	}
	return r.judgeEtcd(ctx, r.runEtcd)
}

// judgeEtcd ends the trial that is under way, if there is one. run starts etcd from its manifest, and waits until it serves.
func (r *Runner) judgeEtcd(ctx context.Context, run func(context.Context) error) error {
	lastGood, err := os.ReadFile(r.Node.Path(nodestate.LastGoodEtcdManifest))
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
		if err := cmp.Or(staticpod.Write(r.Node.Path(nodestate.EtcdManifest), lastGood, r.warn), run(ctx)); err != nil {
			return fmt.Errorf("%w\nits last good manifest did not bring it back: %w", failure, err)
		}
		failure = fmt.Errorf("%w\nit is back on its last good manifest", failure)
	}
	return errors.Join(failure, fsutil.Remove(r.Node.Path(nodestate.LastGoodEtcdManifest)))
}

// runEtcd replaces the member's pod by the manifest's. Meanwhile it keeps the kubelet from the API: an API server
// with no etcd holds each request for half a minute, and a kubelet starts no static pod before its mirror is answered.
func (r *Runner) runEtcd(ctx context.Context) (err error) {
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, systemd.Start(ctx, nodestate.ProxyUnit), systemd.Restart(ctx, nodestate.KubeletUnit))
	}()
	uid, err := r.etcdPodUID()
	if err != nil {
		return err
	}
	if err := errors.Join(systemd.Stop(ctx, nodestate.KubeletUnit), systemd.Stop(ctx, nodestate.ProxyUnit)); err != nil {
		return err
	}
	containers, err := r.Runtime.Containers(ctx, names.Namespace)
	for _, c := range containers {
		// An ended one of this very pod would earn it the kubelet's back-off.
		if r.runsEtcd(c) && (c.PodUID != uid || !c.Running) {
			err = errors.Join(err, r.Runtime.Stop(ctx, c.ID, etcdGrace), r.Runtime.Remove(ctx, c.ID))
		}
	}
	if err := errors.Join(err, systemd.Start(ctx, nodestate.KubeletUnit)); err != nil {
		return err
	}
	return r.awaitEtcd(ctx, 0)
}

func (r *Runner) etcdPodUID() (string, error) {
	manifest, err := os.ReadFile(r.Node.Path(nodestate.EtcdManifest))
	var pod corev1.Pod
	err = errors.Join(err, yaml.Unmarshal(manifest, &pod))
	return string(pod.UID), err
}

func (r *Runner) runsEtcd(c cri.Container) bool { return c.PodName == "etcd-"+r.Settings.Name }

// awaitEtcd waits for the manifest's pod to serve, and gives up once it has ended more often than allowed.
func (r *Runner) awaitEtcd(ctx context.Context, allowedExits int) error {
	uid, err := r.etcdPodUID()
	if err != nil {
		return err
	}
	client, err := etcd.Dial(r.Node, "127.0.0.1")
	if err != nil {
		return err
	}
	began := time.Now().Add(-time.Second)
	exits := map[string]bool{}
	return wait.Options{Interval: poll, Timeout: etcdPatience}.Until(ctx, "etcd", func(ctx context.Context) error {
		containers, err := r.Runtime.Containers(ctx, names.Namespace)
		if err != nil {
			return err
		}
		containers = slices.DeleteFunc(containers, func(c cri.Container) bool { return c.PodUID != uid })
		for _, c := range containers {
			if c.Exited && c.Created.After(began) {
				exits[c.ID] = true
			}
			if details, err := r.Runtime.Inspect(ctx, c.ID); exits[c.ID] && len(exits) > allowedExits && err == nil {
				return wait.Permanent(errors.New("etcd cannot start: " + lastWords(details)))
			}
		}
		if !slices.ContainsFunc(containers, func(c cri.Container) bool { return c.Running }) {
			return errors.New("its new container does not run")
		}
		members, err := client.Members(ctx)
		isOwnAndHealthy := func(m etcd.Member) bool { return m.Name == r.Settings.Name && client.Healthy(ctx, m) }
		if err == nil && !slices.ContainsFunc(members, isOwnAndHealthy) {
			err = errors.New("this node's member does not answer")
		}
		return err
	})
}

// lastWords looks past the usage text that follows a mistake in a flag.
func lastWords(details cri.Details) string {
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
