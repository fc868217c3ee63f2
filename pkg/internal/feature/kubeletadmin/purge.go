package kubeletadmin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// Purge bars a version, and waits until no living node keeps it as a fallback.
func (a Admin) Purge(ctx context.Context, version string, wait Wait) error {
	s, err := a.survey(ctx)
	if err != nil {
		return err
	}
	if uses := s.usesOf(version); len(uses) > 0 {
		return fmt.Errorf("kubelet %s is still in use\n%s\nmove to another version with 'bootlet kubelet upgrade' first", version, some(uses, "\n"))
	}
	if err := a.setPurged(ctx, version, true); err != nil {
		return err
	}
	a.say("kubelet %s is purged: no node will take it", version)
	if wait.Skip {
		return nil
	}
	var away []string
	_, err = a.until(ctx, s, wait, "the nodes to drop kubelet "+version, func(s snapshot) error {
		var living []string
		away = nil
		for _, n := range s.standings() {
			switch {
			case n.report.FallbackVersion != version && n.report.PreviousVersion != version:
			case isAway(n.node):
				away = append(away, n.node.Name)
			default:
				living = append(living, n.node.Name)
			}
		}
		if len(living) > 0 {
			return errors.New("it is still a fallback on " + some(living, ", ") + "\nsee 'journalctl -u bootlet' there")
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.say("no living node keeps it as a fallback")
	a.nameAway(away)
	return nil
}

// Unpurge lets a version run again.
func (a Admin) Unpurge(ctx context.Context, version string) error {
	if _, err := a.survey(ctx); err != nil {
		return err
	}
	if err := a.setPurged(ctx, version, false); err != nil {
		return err
	}
	a.say("kubelet %s is not purged", version)
	return nil
}

// usesOf leaves out what a dead node last ran, which must not keep a hole open on the others.
func (s snapshot) usesOf(version string) []string {
	var uses []string
	for _, set := range s.objects.DaemonSets {
		if names.IsKubelet(set.Name) && rollout.VersionOf(set) == version {
			uses = append(uses, "DaemonSet "+set.Name+" wants it")
		}
	}
	for _, n := range s.standings() {
		switch {
		case isAway(n.node):
		case n.running() == version:
			uses = append(uses, "node "+n.node.Name+" runs it")
		case n.wanted() == version && rollout.VersionOf(n.set) != version:
			uses = append(uses, "DaemonSet "+n.set.Name+" brings it to node "+n.node.Name)
		}
	}
	return uses
}

func (a Admin) setPurged(ctx context.Context, version string, purged bool) error {
	return a.editSettings(ctx, func(current rollout.Settings) map[string]string {
		list := slices.DeleteFunc(current.Purged, func(listed string) bool { return listed == version })
		if purged {
			list = append(list, version)
		}
		slices.Sort(list)
		return map[string]string{rollout.PurgedKey: strings.Join(list, ",")}
	})
}
