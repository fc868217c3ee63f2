package kubeletadmin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Rollback gives the cluster's or a pool's kubelet DaemonSet its previous template, and waits for the rollout.
func (a Admin) Rollback(ctx context.Context, pool string, wait Wait) error {
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return err
	}
	set := view.daemonSet(daemonSetName(pool))
	if set == nil {
		return hint.Errorf("pool %s has no kubelet version of its own", pool).Fix("leave out --pool to roll back the cluster's")
	}
	revision, earlier, err := view.previousRevision(set)
	if err != nil {
		return err
	}
	version := rollout.VersionOf(earlier)
	if version != "" {
		if err := view.checkVersionAllowed(version); err != nil {
			return fmt.Errorf("cannot go back to revision %d: %w", revision.Revision, err)
		}
	}
	earlier.Name = set.Name
	drains, err := a.planTemplateDrains(ctx, view, earlier, "")
	if err != nil {
		return err
	}
	if err := a.announceDrains(ctx, rollout.TemplateKey(earlier), drains); err != nil {
		return err
	}
	err = a.editDaemonSet(ctx, set.Name, func(set *appsv1.DaemonSet) {
		set.Spec.Template = earlier.Spec.Template
		cause := cmp.Or(revision.Annotations[rollout.ChangeCause], "bootlet kubelet rollback"+poolFlag(set.Name))
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, rollout.ChangeCause, cause)
	})
	if err != nil {
		return err
	}
	kubelet := "each node's own kubelet"
	if image := kubeletOf(earlier).Image; !rollout.IsPauseImage(image) {
		kubelet = "the image " + image
	} else if version != "" {
		kubelet = "kubelet " + version
	}
	a.printf("DaemonSet %s is back at revision %d, with %s", set.Name, revision.Revision, kubelet)
	return a.followRollout(ctx, view, wait, daemonSetGoal(set.Name, version))
}

// previousRevision returns the newest ControllerRevision whose template differs from set's, and the DaemonSet that it holds.
// It compares templates and not revision numbers, since the current template may have no revision yet.
func (view clusterView) previousRevision(set *appsv1.DaemonSet) (*appsv1.ControllerRevision, *appsv1.DaemonSet, error) {
	fix := "name a version with 'bootlet kubelet upgrade'"
	for _, revision := range view.revisionsOf(set) {
		earlier := new(appsv1.DaemonSet)
		if json.Unmarshal(revision.Data.Raw, earlier) != nil || len(earlier.Spec.Template.Spec.Containers) == 0 {
			return nil, nil, hint.Errorf("ControllerRevision %s holds no pod template", revision.Name).Fix("%s", fix)
		}
		if !equality.Semantic.DeepEqual(earlier.Spec.Template, set.Spec.Template) {
			return revision, earlier, nil
		}
	}
	if set.Name != names.Kubelet {
		fix = fmt.Sprintf("'kubectl -n %s delete ds %s' returns the pool to the cluster's version", names.Namespace, set.Name)
	}
	return nil, nil, hint.Errorf("DaemonSet %s has no earlier revision", set.Name).Fix("%s", fix)
}
