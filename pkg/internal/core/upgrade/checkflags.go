package upgrade

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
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
		for _, arg := range parseArguments("", slices.Concat(container.Command, container.Args)) {
			problems = append(problems, known.Check(program, arg.name, strings.TrimPrefix(arg.value, "=")))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%w\ntake that out first: of the Cluster file's extraArgs if it is there, or else with 'kubectl -n %s edit ds %s'", err, names.Namespace, live.Name)
	}
	return nil
}
