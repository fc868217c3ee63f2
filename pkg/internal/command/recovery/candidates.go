package recovery

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// candidateSpecs lists the specs of one component in the order in which to try them: the newest first, and the settings last.
// held are the DaemonSets that the cluster or the backup has.
func candidateSpecs(rendered *appsv1.DaemonSet, held []appsv1.DaemonSet, checkpoints statefile.Dir, ofBackup bool) []spec {
	name, asked := rendered.Name, rendered.DeepCopy()
	i := slices.IndexFunc(held, func(set appsv1.DaemonSet) bool { return set.Name == name })
	usable := i >= 0 && len(held[i].Spec.Template.Spec.Containers) > 0 && !needsAPI(held[i].Spec.Template.Spec)
	if usable {
		asked.Spec.Template = *held[i].Spec.Template.DeepCopy()
	}

	var specs []spec
	if revision, good, found := podcopy.LastGood(checkpoints, name); found && len(good.Volumes) == 0 {
		// A backup may be saved before an edit has reached its node. A leader's DaemonSet is tried first, since the recovery tests its work.
		// An API server's is not: the temporary one runs with no rehearsal, and might serve other data.
		if ofBackup && usable && name != names.APIServer {
			specs = append(specs, spec{origin: ofEdit, set: asked})
		}
		specs = append(specs, spec{origin: ofCheckpoint, revision: revision, set: fromCheckpoint(rendered, good.Pod)})
	} else {
		specs = append(specs, spec{origin: ofDaemonSet, set: asked})
	}
	if revision, good, found := podcopy.LastWorked(checkpoints, name); found && len(good.Volumes) == 0 {
		specs = append(specs, spec{origin: ofPrevious, revision: revision, set: fromCheckpoint(rendered, good.Pod)})
	}
	return append(specs, spec{origin: ofSettings, set: rendered})
}

// fallBack records that a component's spec has failed, and reports whether another is left to try.
func (r *run) fallBack(component string) bool {
	switch s := r.specs[component]; s.fallback {
	case "":
		return false
	case ofSettings:
		return r.journal.distrust(component)
	default:
		r.journal.Failed, r.journal.Pivoted = append(r.journal.Failed, s.id()), false
		return true
	}
}

// id is the component's name and its checkpoint's revision, which a spec from the DaemonSet lacks.
func (s spec) id() string { return s.set.Name + "/" + s.revision }

// nextSpec returns the first candidate that has not failed, or else the settings.
func (j journal) nextSpec(candidates []spec) spec {
	left := slices.DeleteFunc(slices.Clone(candidates), func(s spec) bool {
		return s.origin != ofSettings && (slices.Contains(j.Distrusted, s.set.Name) || slices.Contains(j.Failed, s.id()))
	})
	if len(left) > 1 {
		left[0].fallback = left[1].origin
	}
	return left[0]
}
