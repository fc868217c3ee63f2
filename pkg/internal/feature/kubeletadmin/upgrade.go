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
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// ParseVersion returns a kubelet version in the form that templates and reports use, without a leading v.
func ParseVersion(text string) (string, error) {
	version, err := utilversion.ParseSemantic(text)
	if err != nil {
		return "", hint.Errorf("%.40q is not a kubelet's version", text).Fix("write all three numbers, as in 1.34.3")
	}
	return version.String(), nil
}

// Upgrade is a change of version, for the cluster or for one pool.
type Upgrade struct {
	Version, Pool string
	// Drain and DrainTimeout, if set, become the cluster's settings.
	Drain        string
	DrainTimeout time.Duration
	// Checksums, by architecture, are used instead of the published ones.
	Checksums map[string]string
	// Offline says that no other checksum is looked up.
	Offline bool
	// ReleaseURL, if empty, is the cluster's. Proxy is as in download.Downloader.
	ReleaseURL string
	Proxy      []string
}

// settings returns the keys of the rollout settings that the upgrade sets.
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

// upgradePlan is an Upgrade that has passed its checks, with all that it will write.
type upgradePlan struct {
	Upgrade
	before clusterView
	// set is the DaemonSet as it is, or a new pool's.
	set   *appsv1.DaemonSet
	image string
	// templateKey identifies the new template, and drains are those that it causes.
	templateKey string
	drains      []drain.Plan
}

// checkUpgrade reads the cluster, checks the version and the drains, and looks up the checksums. It writes nothing.
func (a Admin) checkUpgrade(ctx context.Context, u Upgrade) (p upgradePlan, err error) {
	p.Upgrade = u
	if p.before, err = a.readManagedCluster(ctx); err != nil {
		return p, err
	}
	if err := p.before.checkVersionAllowed(u.Version); err != nil {
		return p, err
	}
	p.set = p.before.daemonSet(daemonSetName(u.Pool))
	if p.set == nil {
		p.set = newPoolDaemonSet(p.before.daemonSet(names.Kubelet), u.Pool)
	}
	if p.image, err = p.before.pauseImage(p.set); err != nil {
		return p, err
	}
	a.warnOfEmptyPool(p.before, u.Pool)
	if p.Checksums, err = a.lookUpChecksums(ctx, p.before, p.set, u); err != nil {
		return p, err
	}
	edited := p.set.DeepCopy()
	p.applyTo(edited)
	p.templateKey = rollout.TemplateKey(edited)
	p.drains, err = a.planTemplateDrains(ctx, p.before, edited, u.Drain)
	if errors.Is(err, drain.ErrNotAllowed) {
		err = hint.Wrap(err).Fix("or keep the pods where they are, with --drain %s", drain.Never)
	}
	return p, err
}

// checkVersionAllowed returns an error if a kubelet version is purged, or outside the supported skew from the API servers.
func (view clusterView) checkVersionAllowed(version string) error {
	err := view.cluster.Bounds.Check(version)
	switch {
	case err == nil:
		return nil
	case slices.Contains(view.cluster.Bounds.Purged, version):
		return hint.Wrap(err).Fix("choose another with 'bootlet kubelet upgrade', or allow it with 'bootlet kubelet purge %s --undo'", version)
	}
	return hint.Wrap(err).Fix("choose a version of the API servers' minor, or of one of the three before it")
}

// applyTo pins the version and its checksums in set.
func (p upgradePlan) applyTo(set *appsv1.DaemonSet) {
	rollout.PinVersion(set, p.image, p.Version, p.Checksums)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, rollout.ChangeCause, "bootlet kubelet upgrade "+p.Version+poolFlag(set.Name))
}

// Upgrade pins a version in the cluster's or a pool's DaemonSet, and waits for the rollout.
func (a Admin) Upgrade(ctx context.Context, u Upgrade, wait Wait) error {
	p, err := a.checkUpgrade(ctx, u)
	if err != nil {
		return err
	}
	// The settings are written first, so that the first node is not drained by the old rule.
	if keys := u.settings(); len(keys) > 0 {
		if err := a.setSettings(ctx, keys); err != nil {
			return err
		}
	}
	if err := a.announceDrains(ctx, p.templateKey, p.drains); err != nil {
		return err
	}
	if p.before.daemonSet(p.set.Name) == nil {
		p.applyTo(p.set)
		if _, err := a.Client.AppsV1().DaemonSets(names.Namespace).Create(ctx, p.set, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("cannot create DaemonSet %s: %w", p.set.Name, err)
		}
	} else if err := a.editDaemonSet(ctx, p.set.Name, p.applyTo); err != nil {
		return err
	}
	a.printf("DaemonSet %s wants kubelet %s", p.set.Name, u.Version)
	return a.followRollout(ctx, p.before, wait, daemonSetGoal(p.set.Name, u.Version))
}

// editDaemonSet reads a DaemonSet, calls edit, and updates it if its spec has changed.
func (a Admin) editDaemonSet(ctx context.Context, name string, edit func(*appsv1.DaemonSet)) error {
	sets := a.Client.AppsV1().DaemonSets(names.Namespace)
	err := retryOnConflict(func() error {
		current, err := sets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edited := current.DeepCopy()
		edit(edited)
		if !equality.Semantic.DeepEqual(edited.Spec, current.Spec) {
			_, err = sets.Update(ctx, edited, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot write DaemonSet %s: %w", name, err)
	}
	return nil
}

// daemonSetGoal returns the goal that all of a DaemonSet's nodes run its template, which pins that version.
func daemonSetGoal(name, version string) rolloutGoal {
	return rolloutGoal{
		includes: func(n nodeRollout) bool { return n.set.Name == name },
		superseded: func(view clusterView) error {
			if set := view.daemonSet(name); set == nil || set.DeletionTimestamp != nil {
				return fmt.Errorf("someone has since deleted DaemonSet %s", name)
			} else if rollout.VersionOf(set) != version {
				return fmt.Errorf("someone has since given DaemonSet %s another kubelet", name)
			}
			return nil
		},
	}
}

// pauseImage returns the pause image to use in set: its own, or else the controller's.
// A kubelet DaemonSet with a pause image runs the kubelet of its pinned version, and not one from the image.
func (view clusterView) pauseImage(set *appsv1.DaemonSet) (string, error) {
	image := kubeletOf(set).Image
	if rollout.IsPauseImage(image) {
		return image, nil
	}
	if controller := view.daemonSet(names.Controller); controller != nil {
		return controller.Spec.Template.Spec.Containers[0].Image, nil
	}
	return "", hint.Errorf("DaemonSet %s runs the image %s, and there is no DaemonSet %s to name the pause image",
		set.Name, image, names.Controller).
		Fix("put that back with 'kubectl -n %s set image ds/%s kubelet=IMAGE', and run this again", names.Namespace, set.Name)
}
