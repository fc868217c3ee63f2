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
)

// Rollback gives a DaemonSet the template that it had before, and follows the rollout.
func (a Admin) Rollback(ctx context.Context, pool string, wait Wait) error {
	s, err := a.survey(ctx)
	if err != nil {
		return err
	}
	set := s.set(setName(pool))
	if set == nil {
		return fmt.Errorf("pool %s has no kubelet version of its own\nleave out --pool to roll back the cluster's", pool)
	}
	revision, earlier, err := s.previous(set)
	if err != nil {
		return err
	}
	version := rollout.VersionOf(earlier)
	if version != "" {
		if err := s.allow(version); err != nil {
			return fmt.Errorf("cannot go back to revision %d: %w", revision.Revision, err)
		}
	}
	earlier.Name = set.Name
	drains, err := a.planSetDrains(ctx, s, earlier, "")
	if err != nil {
		return err
	}
	if err := a.announceDrains(ctx, rollout.TemplateKey(earlier), drains); err != nil {
		return err
	}
	err = a.editSet(ctx, set.Name, func(set *appsv1.DaemonSet) {
		set.Spec.Template = earlier.Spec.Template
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, rollout.ChangeCause, cmp.Or(revision.Annotations[rollout.ChangeCause], "bootlet kubelet rollback"+poolFlag(set.Name)))
	})
	if err != nil {
		return err
	}
	kubelet := "each node's own kubelet"
	if image := rollout.KubeletContainer(&earlier.Spec.Template.Spec).Image; !rollout.IsPauseImage(image) {
		kubelet = "the image " + image
	} else if version != "" {
		kubelet = "kubelet " + version
	}
	a.say("DaemonSet %s is back at revision %d, with %s", set.Name, revision.Revision, kubelet)
	return a.follow(ctx, s, wait, setGoal(set.Name, version))
}

// previous is the newest revision with another template. It goes by content, since the present template may have no revision yet.
func (s snapshot) previous(set *appsv1.DaemonSet) (*appsv1.ControllerRevision, *appsv1.DaemonSet, error) {
	for _, revision := range s.history(set) {
		earlier := new(appsv1.DaemonSet)
		if json.Unmarshal(revision.Data.Raw, earlier) != nil || len(earlier.Spec.Template.Spec.Containers) == 0 {
			return nil, nil, fmt.Errorf("ControllerRevision %s holds no pod template\nname a version with 'bootlet kubelet upgrade'", revision.Name)
		}
		if !equality.Semantic.DeepEqual(earlier.Spec.Template, set.Spec.Template) {
			return revision, earlier, nil
		}
	}
	fix := "name a version with 'bootlet kubelet upgrade'"
	if set.Name != names.Kubelet {
		fix = fmt.Sprintf("'kubectl -n %s delete ds %s' returns the pool to the cluster's version", names.Namespace, set.Name)
	}
	return nil, nil, fmt.Errorf("DaemonSet %s has no earlier revision\n%s", set.Name, fix)
}
