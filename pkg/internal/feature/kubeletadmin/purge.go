package kubeletadmin

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Purge blocks a kubelet version, and waits until only nodes that are away still have it as a fallback.
func (a Admin) Purge(ctx context.Context, version string, wait Wait) error {
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return err
	}
	if uses := view.usesOfVersion(version); len(uses) > 0 {
		return hint.Errorf("kubelet %s is still in use\n%s", version, joinFirstFew(uses, "\n")).
			Fix("move to another version with 'bootlet kubelet upgrade' first")
	}
	if err := a.setPurged(ctx, version, true); err != nil {
		return err
	}
	a.printf("kubelet %s is purged: no node will run it", version)
	if wait.Skip {
		return nil
	}
	var away []string
	_, err = a.pollCluster(ctx, view, wait, "the nodes to drop kubelet "+version, func(view clusterView) error {
		var remaining []string
		away = nil
		for _, n := range view.nodeRollouts() {
			switch {
			case n.report.FallbackVersion != version && n.report.PreviousVersion != version:
			case hasStoppedReporting(n.node):
				away = append(away, n.node.Name)
			default:
				remaining = append(remaining, n.node.Name)
			}
		}
		if len(remaining) > 0 {
			return hint.Errorf("it is still a fallback on %s", joinFirstFew(remaining, ", ")).Fix("see 'journalctl -u bootlet' there")
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.printf("no living node keeps it as a fallback")
	a.printAwayNodes(away)
	return nil
}

// Unpurge lets a version run again.
func (a Admin) Unpurge(ctx context.Context, version string) error {
	if _, err := a.readManagedCluster(ctx); err != nil {
		return err
	}
	if err := a.setPurged(ctx, version, false); err != nil {
		return err
	}
	a.printf("kubelet %s is not purged", version)
	return nil
}

// usesOfVersion lists the DaemonSets and nodes that run or want a version.
// It skips nodes that have stopped reporting, so that a dead node cannot prevent the purge of a vulnerable kubelet.
func (view clusterView) usesOfVersion(version string) []string {
	var uses []string
	for _, set := range view.objects.DaemonSets {
		if names.IsKubelet(set.Name) && rollout.VersionOf(set) == version {
			uses = append(uses, "DaemonSet "+set.Name+" wants it")
		}
	}
	for _, n := range view.nodeRollouts() {
		switch {
		case hasStoppedReporting(n.node):
		case n.runningVersion() == version:
			uses = append(uses, "node "+n.node.Name+" runs it")
		case n.wantedVersion() == version && rollout.VersionOf(n.set) != version:
			uses = append(uses, "DaemonSet "+n.set.Name+" brings it to node "+n.node.Name)
		}
	}
	return uses
}

func (a Admin) setPurged(ctx context.Context, version string, purged bool) error {
	return a.patchSettings(ctx, func(current rollout.Settings) (*corev1.ConfigMap, error) {
		list := slices.DeleteFunc(current.Purged, func(listed string) bool { return listed == version })
		if purged {
			list = append(list, version)
		}
		slices.Sort(list)
		return &corev1.ConfigMap{Data: map[string]string{rollout.PurgedKey: strings.Join(list, ",")}}, nil
	})
}
