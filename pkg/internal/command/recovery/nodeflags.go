package recovery

import (
	"errors"
	"maps"
	"reflect"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// refuseUnusedFlags refuses the node's settings on the command line that this kind of recovery would not apply.
func (r *run) refuseUnusedFlags() error {
	base, wanted := r.Sources.Base, r.Cluster
	// The node's settings are written anew only from a backup, and a Node gets taints only when it is made.
	keepsSettings := r.Backup == "" && r.before.Name != ""
	keepsNode := wanted.Node.Name == base.Node.Name || wanted.Node.Name == r.contents.Cluster.Node.Name
	var problems []error
	refuse := func(unused bool, flag config.Setting, why string) {
		if unused {
			problems = append(problems, errors.New(flag.Origin+": "+why))
		}
	}
	for _, flag := range r.Sources.Flags {
		switch flag.Field {
		case "node.labels":
			refuse(keepsSettings && !maps.Equal(wanted.Node.Labels, r.before.Labels), flag,
				"this recovery keeps the node's labels\nleave it out, and use 'kubectl label node' afterwards")
		case "node.taints":
			refuse((keepsSettings || keepsNode) && !reflect.DeepEqual(wanted.Node.Taints, base.Node.Taints), flag,
				"this recovery keeps the node's taints\nleave it out, and use 'kubectl taint node' afterwards")
		case "node.runtimeSocket":
			refuse(keepsSettings && wanted.Node.RuntimeSocket != r.before.RuntimeSocket, flag,
				"this recovery keeps the node on the runtime at "+r.before.RuntimeSocket+"\nleave it out")
		case "releaseURL":
			refuse(r.found.Worker && wanted.ReleaseURL != r.before.ReleaseURL, flag,
				"the recovery of a worker downloads nothing\nleave it out; to change the URL, run 'bootlet join' again with it")
		}
	}
	return errors.Join(problems...)
}
