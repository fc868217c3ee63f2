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

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// checkDrift finds what has changed in the host's files, and with --refresh decides what to try.
func (a *adoption) checkDrift(ctx context.Context) error {
	adopted := a.settings.Adoption
	changed := compare(adopted.HostKubelet, a.files.HostKubelet)
	changed.binary = changed.binary && a.files.SHA256 != a.inUse.SHA256 && a.mayTakeBinary(ctx)
	switch {
	case !a.Refresh && a.filesErr != nil:
		a.warn("the host's own kubelet could not start, which bootlet's does not depend on\n" + a.filesErr.Error())
	case !a.Refresh && changed.any():
		a.warn("the host's files differ from the adopted kubelet, and are not in use: " + changed.String() + "\ntake them up with 'bootlet adopt --refresh'")
	case a.filesErr != nil:
		return a.filesErr
	case changed.any():
		return a.planRefresh(changed)
	}
	// One that a killed run left pending is finished, unless the host's files have since gone back.
	if !a.Refresh {
		a.pending = adopted.Pending
	} else if adopted.Pending != nil {
		a.pending = &adopted.HostKubelet
	}
	return nil
}

// mayTakeBinary says why not, where the host's binary is not one for a refresh to try.
func (a *adoption) mayTakeBinary(ctx context.Context) bool {
	if a.files.SHA256 == "" {
		return false
	}
	var why string
	if named := a.cluster.namedKubelet(); named != "" {
		why = "the DaemonSet names kubelet " + named
	} else if err := a.files.askVersion(ctx); err != nil {
		a.filesErr = errors.Join(a.filesErr, err)
		return false
	} else if older(a.files.version, a.inUse.Version) {
		why = "its version, " + a.files.version + ", is older"
	} else {
		return true
	}
	a.warn(fmt.Sprintf("%s is not the kubelet that was adopted, and is not in use: %s\nto change versions, edit the DaemonSet", a.files.binary, why))
	return false
}

func older(a, b string) bool {
	first, errA := version.ParseGeneric(a)
	second, errB := version.ParseGeneric(b)
	return errA == nil && errB == nil && first.LessThan(second)
}

// planRefresh holds the host's files to what an adoption asks of a kubelet.
func (a *adoption) planRefresh(changed drift) error {
	adopted, next := a.settings.Adoption.HostKubelet, a.files.HostKubelet
	problems := []error{checkFixed(next)}
	if changed.binary {
		a.result.Version = a.files.version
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
		if err := a.files.store(a.node); err != nil {
			return err
		}
	}
	trying := before
	trying.Adoption = &nodestate.Adoption{HostKubelet: before.Adoption.HostKubelet, Pending: a.pending}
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
		return hint.Errorf("%w\nthe trial could not be called off either: %w", err, undoErr).Fix("run 'bootlet adopt' again")
	}
	return hint.Wrap(err).Fix("the node keeps its last proven kubelet: correct the host's files, then run the same command again")
}

// drift is how the host's files differ from a kubelet that is in use. It holds names, and no values.
type drift struct {
	binary, config bool
	flags, env     []string
}

func compare(inUse, files nodestate.HostKubelet) drift {
	before, after := map[string]string{}, map[string]string{}
	assign(before, inUse.Env)
	assign(after, files.Env)
	variables := sets.List(sets.KeySet(before).Union(sets.KeySet(after)))
	return drift{
		binary: inUse.SHA256 != files.SHA256,
		config: !bytes.Equal(inUse.Config, files.Config),
		flags:  kubeletconfig.Flags(inUse.Flags).Differences(files.Flags),
		env:    slices.DeleteFunc(variables, func(name string) bool { return before[name] == after[name] || describesUser(name) }),
	}
}

// describesUser knows the variables that systemd sets by itself, and that no file of the unit shows.
func describesUser(name string) bool {
	return slices.Contains([]string{"HOME", "LOGNAME", "SHELL", "USER"}, name)
}

func (d drift) any() bool { return d.String() != "" }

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
