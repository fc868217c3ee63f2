package upgrade

import (
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// emulationFlag, followed by a minor, makes a control-plane program store and serve only what that minor does.
// From 1.32 on, each of the three can emulate at least the minor before its own.
const emulationFlag = "--emulated-version=kube="

// MinorOf returns a version's first two numbers, such as 1.34.
func MinorOf(version string) string {
	parts := strings.SplitN(versions.TrimV(version), ".", 3)
	return strings.Join(parts[:min(2, len(parts))], ".")
}

// IsLaterMinor reports whether version a is of a later minor than b. It is false if either cannot be parsed.
func IsLaterMinor(a, b string) bool {
	first, errA := utilversion.ParseMajorMinor(a)
	second, errB := utilversion.ParseMajorMinor(b)
	return errA == nil && errB == nil && first.GreaterThan(second)
}

// FirstHalf returns the settings of the control plane in the first half of a minor upgrade: the programs of next, with the flags of
// applied, emulating the applied minor. A flag with which the new program would not start gets its value from next.
func FirstHalf(applied, next config.Cluster) (config.Cluster, error) {
	known, err := versions.FlagsOf(next.KubernetesVersion)
	if err != nil {
		return config.Cluster{}, err
	}
	flagsOf := func(program string, old, wanted []string) (flags []string) {
		emulated := MinorOf(applied.KubernetesVersion)
		for _, flag := range old {
			name := cmdline.FlagName(flag)
			switch _, value, _ := strings.Cut(flag, "="); {
			case name == "emulated-version": // the user's own is of that minor, or of an earlier one
				emulated = strings.TrimPrefix(value, "kube=")
			case known.Check(program, name, value) == nil:
				flags = append(flags, flag)
			default:
				isOther := func(other string) bool { return cmdline.FlagName(other) != name || slices.Contains(old, other) }
				flags = append(flags, slices.DeleteFunc(slices.Clone(wanted), isOther)...)
			}
		}
		return append(flags, emulationFlag+emulated)
	}
	half := applied
	half.KubernetesVersion = next.KubernetesVersion
	half.APIServer.ExtraArgs = flagsOf(names.APIServer, applied.APIServer.ExtraArgs, next.APIServer.ExtraArgs)
	half.ControllerManager.ExtraArgs = flagsOf(names.ControllerManager, applied.ControllerManager.ExtraArgs, next.ControllerManager.ExtraArgs)
	half.Scheduler.ExtraArgs = flagsOf(names.Scheduler, applied.Scheduler.ExtraArgs, next.Scheduler.ExtraArgs)
	return half, nil
}

// IsFirstHalf reports whether those settings are of a later minor than the applied ones, with an API server that emulates an old minor.
func IsFirstHalf(settings, applied config.Cluster) bool {
	emulatesApplied := func(flag string) bool {
		emulated, found := strings.CutPrefix(flag, "--emulated-version=")
		return found && !IsLaterMinor(strings.TrimPrefix(emulated, "kube="), applied.KubernetesVersion)
	}
	return IsLaterMinor(settings.KubernetesVersion, applied.KubernetesVersion) &&
		slices.ContainsFunc(settings.APIServer.ExtraArgs, emulatesApplied)
}
