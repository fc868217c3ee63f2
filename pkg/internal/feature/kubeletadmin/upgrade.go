package kubeletadmin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// ParseVersion gives a version as templates and reports spell it.
func ParseVersion(text string) (string, error) {
	version, err := utilversion.ParseSemantic(text)
	if err != nil {
		return "", fmt.Errorf("%.40q is not a kubelet's version\nwrite all three numbers, as in 1.34.3", text)
	}
	return version.String(), nil
}

// Upgrade is a change of version, for the cluster or for one pool.
type Upgrade struct {
	Version, Pool string
	// Drain and DrainTimeout, if set, become the cluster's settings.
	Drain        string
	DrainTimeout time.Duration
	// Checksums, by architecture, are not looked up.
	Checksums map[string]string
	// Offline says that no others are looked up either.
	Offline bool
	// ReleaseURL, if empty, is the cluster's. Proxy is as in release.Downloader.
	ReleaseURL string
	Proxy      []string
}

func (u Upgrade) settings() map[string]string {
	keys := map[string]string{}
	if u.Drain != "" {
		keys[rollout.DrainKey] = u.Drain
	}
	if u.DrainTimeout != 0 {
		keys[rollout.DrainTimeoutKey] = u.DrainTimeout.String()
	}
	return keys
}

// pinned is an Upgrade that has been checked, with all that it writes.
type pinned struct {
	Upgrade
	before snapshot
	// set is the DaemonSet as it is, or a new pool's.
	set   *appsv1.DaemonSet
	image string
	// key names the template that it writes, and drains are what comes of that.
	key    string
	drains []drain.Plan
}

func (a Admin) prepare(ctx context.Context, u Upgrade) (p pinned, err error) {
	p.Upgrade = u
	if p.before, err = a.survey(ctx); err != nil {
		return p, err
	}
	if err := p.before.allow(u.Version); err != nil {
		return p, err
	}
	if p.set = p.before.set(setName(u.Pool)); p.set == nil {
		p.set = poolSet(p.before.set(names.Kubelet), u.Pool)
	}
	if p.image, err = p.before.pauseImage(p.set); err != nil {
		return p, err
	}
	a.warnOfEmptyPool(p.before, u.Pool)
	if p.Checksums, err = a.checksums(ctx, p.before, p.set, u); err != nil {
		return p, err
	}
	edited := p.set.DeepCopy()
	p.edit(edited)
	p.key = rollout.TemplateKey(edited)
	p.drains, err = a.planSetDrains(ctx, p.before, edited, u.Drain)
	if errors.Is(err, drain.ErrNotAllowed) {
		err = fmt.Errorf("%w\nor keep the pods where they are, with --drain %s", err, drain.Never)
	}
	return p, err
}

// allow checks the skew and the purged versions.
func (s snapshot) allow(version string) error {
	err := s.cluster.Bounds.Check(version)
	switch {
	case err == nil:
		return nil
	case slices.Contains(s.cluster.Bounds.Purged, version):
		return fmt.Errorf("%w\nchoose another with 'bootlet kubelet upgrade', or allow it with 'bootlet kubelet purge %s --undo'", err, version)
	}
	return fmt.Errorf("%w\nchoose a version of the API servers' minor, or of one of the three before it", err)
}

func (p pinned) edit(set *appsv1.DaemonSet) {
	container := rollout.KubeletContainer(&set.Spec.Template.Spec)
	container.Image = p.image
	rollout.PinContainer(container, p.Version, p.Checksums)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, rollout.ChangeCause, "bootlet kubelet upgrade "+p.Version+poolFlag(set.Name))
}

// Upgrade pins a version in its DaemonSet, and follows the rollout.
func (a Admin) Upgrade(ctx context.Context, u Upgrade, wait Wait) error {
	p, err := a.prepare(ctx, u)
	if err != nil {
		return err
	}
	// These go first, or the first node could be drained by the old rule.
	if keys := u.settings(); len(keys) > 0 {
		if err := a.setSettings(ctx, keys); err != nil {
			return err
		}
	}
	if err := a.announceDrains(ctx, p.key, p.drains); err != nil {
		return err
	}
	if p.before.set(p.set.Name) == nil {
		p.edit(p.set)
		if _, err := a.Client.AppsV1().DaemonSets(names.Namespace).Create(ctx, p.set, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("cannot create DaemonSet %s: %w", p.set.Name, err)
		}
	} else if err := a.editSet(ctx, p.set.Name, p.edit); err != nil {
		return err
	}
	a.say("DaemonSet %s wants kubelet %s", p.set.Name, u.Version)
	return a.follow(ctx, p.before, wait, setGoal(p.set.Name, u.Version))
}

func (a Admin) editSet(ctx context.Context, name string, edit func(*appsv1.DaemonSet)) error {
	sets := a.Client.AppsV1().DaemonSets(names.Namespace)
	err := persist(func() error {
		current, err := sets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edited := current.DeepCopy()
		if edit(edited); !equality.Semantic.DeepEqual(edited.Spec, current.Spec) {
			_, err = sets.Update(ctx, edited, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot write DaemonSet %s: %w", name, err)
	}
	return nil
}

// setGoal is that a DaemonSet's nodes run its template, which names that version.
func setGoal(name, version string) goal {
	return goal{
		covers: func(n standing) bool { return n.set.Name == name },
		overtaken: func(s snapshot) error {
			if set := s.set(name); set == nil || set.DeletionTimestamp != nil {
				return fmt.Errorf("someone has since deleted DaemonSet %s", name)
			} else if rollout.VersionOf(set) != version {
				return fmt.Errorf("someone has since given DaemonSet %s another kubelet", name)
			}
			return nil
		},
	}
}
