package upgrade

import (
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// CheckFlags refuses the flags and feature gates with which a DaemonSet's program would not start at that version.
// Where the settings change too, give it the merged DaemonSet: the merge may take the flag out.
func CheckFlags(version string, live appsv1.DaemonSet) error {
	known, err := versions.FlagsOf(version)
	if err != nil {
		return err
	}
	program := live.Name
	if strings.HasPrefix(program, names.PoolPrefix) {
		program = names.Kubelet
	}
	var problems []error
	for _, container := range live.Spec.Template.Spec.Containers {
		// A sidecar's flags are its own.
		if container.Name != program {
			continue
		}
		for name, value := range cmdline.Flags(slices.Concat(container.Command, container.Args)).All() {
			problems = append(problems, known.Check(program, name, value))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return hint.Wrap(err).Fix("take that out first: of the Cluster file's extraArgs if it is there, or else with 'kubectl -n %s edit ds %s'",
			names.Namespace, live.Name)
	}
	return nil
}
