package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/node"
)

// planRefresh holds the host's files to what an adoption asks of a kubelet.
func (a *adoption) planRefresh(ctx context.Context, changed drift) error {
	adopted, next := a.settings.Adoption.HostKubelet, a.files.HostKubelet
	problems := []error{checkFixed(next)}
	if changed.binary {
		problems = append(problems, a.files.askVersion(ctx))
		a.result.Version = a.files.version
	} else {
		next.SHA256 = adopted.SHA256
	}
	if runtimeSocket(next) != a.settings.RuntimeSocket {
		problems = append(problems, errors.New("the host's files name another container runtime\nrun 'bootlet eject', move the node to it, and adopt the node again"))
	}
	for _, flag := range []string{"--hostname-override", "--root-dir"} {
		if slices.Contains(changed.flags, flag) {
			problems = append(problems, fmt.Errorf("the host's files change %s, which may make this another node\nrun 'bootlet eject', make the change, and adopt the node again", flag))
		}
	}
	for _, variable := range adopted.Env {
		if name, _, _ := strings.Cut(variable, "="); describesUser(name) {
			next.Env = append([]string{variable}, slices.DeleteFunc(next.Env, func(other string) bool { return other == variable })...)
		}
	}
	a.pending = &next
	return errors.Join(problems...)
}

// refresh puts the pending kubelet through a new pod's trial. The system kubelet keeps the last proven one meanwhile.
func (a *adoption) refresh(ctx context.Context) error {
	before := withKubelet(a.settings, a.settings.Adoption.HostKubelet)
	if a.pending.SHA256 != before.Adoption.SHA256 && a.pending.SHA256 == a.files.SHA256 {
		if err := a.files.store(); err != nil {
			return err
		}
	}
	trying := before
	trying.Adoption = &node.Adoption{HostKubelet: before.Adoption.HostKubelet, Pending: a.pending}
	if err := a.writeSettings(ctx, trying); err != nil {
		return err
	}
	err := a.member.replacePods(ctx)
	if err == nil {
		err = a.awaitProof(ctx, true)
	}
	if err == nil {
		return a.writeSettings(ctx, withKubelet(before, *a.pending))
	}
	ctx = context.WithoutCancel(ctx)
	a.result.Version = a.inUse.Version
	if undoErr := errors.Join(a.writeSettings(ctx, before), a.member.replacePods(ctx)); undoErr != nil {
		return fmt.Errorf("%w\nthe trial could not be called off either: %w\nrun 'bootlet adopt' again", err, undoErr)
	}
	return fmt.Errorf("%w\nthe node keeps its last proven kubelet: correct the host's files, then run the same command again", err)
}
