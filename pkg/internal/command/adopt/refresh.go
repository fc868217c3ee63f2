package adopt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// checkDrift compares the host's files with the adopted kubelet. It warns of differences or, with --refresh, plans their trial.
func (a *adoption) checkDrift(ctx context.Context) error {
	adopted := a.settings.Adoption
	changed := findDrift(adopted.HostKubelet, a.onDisk.HostKubelet)
	changed.binary = changed.binary && a.onDisk.SHA256 != a.inUse.SHA256 && a.canRefreshBinary(ctx)
	switch {
	case !a.Refresh && a.onDiskErr != nil:
		a.warn("the host's own kubelet could not start, which bootlet's does not depend on\n" + a.onDiskErr.Error())
	case !a.Refresh && changed.found():
		a.warn("the host's files differ from the adopted kubelet, and are not in use: " + changed.String() +
			"\napply them with 'bootlet adopt --refresh'")
	case a.onDiskErr != nil:
		return a.onDiskErr
	case changed.found():
		return a.planRefresh(changed)
	}
	// A refresh that a killed run left pending is finished, unless the host's files have been reverted since.
	if !a.Refresh {
		a.pending = adopted.Pending
	} else if adopted.Pending != nil {
		a.pending = &adopted.HostKubelet
	}
	return nil
}

// canRefreshBinary reports whether a refresh may try the host's kubelet binary. If not, it warns or records the error.
func (a *adoption) canRefreshBinary(ctx context.Context) bool {
	if a.onDisk.SHA256 == "" {
		return false
	}
	var why string
	if named := a.cluster.requestedKubelet(); named != "" {
		why = "the DaemonSet names kubelet " + named
	} else if err := a.onDisk.readVersion(ctx); err != nil {
		a.onDiskErr = errors.Join(a.onDiskErr, err)
		return false
	} else if isOlderVersion(a.onDisk.version, a.inUse.Version) {
		why = "its version, " + a.onDisk.version + ", is older"
	} else {
		return true
	}
	a.warn(fmt.Sprintf("%s is not the kubelet that was adopted, and is not in use: %s\nto change versions, edit the DaemonSet",
		a.onDisk.binary, why))
	return false
}

func isOlderVersion(a, b string) bool {
	first, errA := version.ParseGeneric(a)
	second, errB := version.ParseGeneric(b)
	return errA == nil && errB == nil && first.LessThan(second)
}

// planRefresh makes the kubelet of the host's files the pending one.
// It refuses what an adoption would, and a change of runtime or identity.
func (a *adoption) planRefresh(changed drift) error {
	adopted, next := a.settings.Adoption.HostKubelet, a.onDisk.HostKubelet
	problems := []error{checkRequiredSettings(next)}
	if changed.binary {
		a.result.Version = a.onDisk.version
	} else {
		next.SHA256 = adopted.SHA256
	}
	if runtimeSocket(next) != a.settings.RuntimeSocket {
		problems = append(problems, hint.Errorf("the host's files name another container runtime").
			Fix("run 'bootlet eject', move the node to it, and adopt the node again"))
	}
	for _, flag := range []string{"--hostname-override", "--root-dir"} {
		if slices.Contains(changed.flags, flag) {
			problems = append(problems, hint.Errorf("the host's files change %s, which may make this another node", flag).
				Fix("run 'bootlet eject', make the change, and adopt the node again"))
		}
	}
	for _, variable := range adopted.Env {
		if name, _, _ := strings.Cut(variable, "="); isUserVariable(name) {
			next.Env = append([]string{variable}, slices.DeleteFunc(next.Env, func(other string) bool { return other == variable })...)
		}
	}
	a.pending = &next
	return errors.Join(problems...)
}

// refresh gives the pending kubelet a trial in a new pod, and restores the previous settings if it fails.
// The system kubelet stays on the last proven revision meanwhile.
func (a *adoption) refresh(ctx context.Context) error {
	before := withKubelet(a.settings, a.settings.Adoption.HostKubelet)
	if a.pending.SHA256 != before.Adoption.SHA256 && a.pending.SHA256 == a.onDisk.SHA256 {
		if err := a.onDisk.addToStore(a.node); err != nil {
			return err
		}
	}
	trying := before
	trying.Adoption = &nodestate.Adoption{HostKubelet: before.Adoption.HostKubelet, Pending: a.pending}
	if err := a.writeSettings(ctx, trying); err != nil {
		return err
	}
	err := a.nodeAPI.deleteKubeletPods(ctx)
	if err == nil {
		err = a.waitForProvenPod(ctx, true)
	}
	if err == nil {
		return a.writeSettings(ctx, withKubelet(before, *a.pending))
	}
	ctx = context.WithoutCancel(ctx)
	a.result.Version = a.inUse.Version
	if undoErr := errors.Join(a.writeSettings(ctx, before), a.nodeAPI.deleteKubeletPods(ctx)); undoErr != nil {
		return hint.Errorf("%w\nthe trial could not be cancelled either: %w", err, undoErr).Fix("run 'bootlet adopt' again")
	}
	return hint.Wrap(err).Fix("the node keeps its last proven kubelet: correct the host's files, then run the same command again")
}

// drift is how the host's files differ from a kubelet that is in use. It holds only names, since values may be secret.
type drift struct {
	binary, config bool
	flags, env     []string
}

// findDrift compares the kubelet that is in use with the one that the host's files describe.
func findDrift(inUse, files nodestate.HostKubelet) drift {
	before, after := map[string]string{}, map[string]string{}
	setVariables(before, inUse.Env)
	setVariables(after, files.Env)
	variables := sets.List(sets.KeySet(before).Union(sets.KeySet(after)))
	return drift{
		binary: inUse.SHA256 != files.SHA256,
		config: !bytes.Equal(inUse.Config, files.Config),
		flags:  cmdline.Flags(inUse.Flags).Differences(files.Flags),
		env:    slices.DeleteFunc(variables, func(name string) bool { return before[name] == after[name] || isUserVariable(name) }),
	}
}

// isUserVariable reports whether systemd sets the variable from the unit's user, so that no file of the unit shows it.
func isUserVariable(name string) bool {
	return slices.Contains([]string{"HOME", "LOGNAME", "SHELL", "USER"}, name)
}

func (d drift) found() bool { return d.String() != "" }

func (d drift) String() string {
	var parts []string
	if d.binary {
		parts = append(parts, "binary")
	}
	if len(d.flags) > 0 {
		parts = append(parts, "flags ("+strings.Join(d.flags, " ")+")")
	}
	if d.config {
		parts = append(parts, "config")
	}
	if len(d.env) > 0 {
		parts = append(parts, "environment ("+strings.Join(d.env, " ")+")")
	}
	return strings.Join(parts, ", ")
}
