package status

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

const addNodeRestriction = `run: kubectl -n kube-system patch ds kube-apiserver --type json -p '[{"op": "add", ` +
	`"path": "/spec/template/spec/containers/0/command/-", "value": "--enable-admission-plugins=NodeRestriction"}]'`

// missingNodeRestriction finds an API server whose flags neither enable that plugin nor disable it by name.
func missingNodeRestriction(facts Facts) []Warning {
	set, _ := facts.DaemonSet(names.APIServer)
	containers := set.Spec.Template.Spec.Containers
	if len(containers) == 0 {
		return nil
	}
	flags := kubeletconfig.Flags(slices.Concat(containers[0].Command, containers[0].Args))
	if slices.Contains(append(flags.List("enable-admission-plugins"), flags.List("disable-admission-plugins")...), "NodeRestriction") {
		return nil
	}
	return []Warning{{
		Code:    "node-restriction-off",
		Problem: "the API server runs without the admission plugin NodeRestriction",
		Detail:  "any worker can change other nodes and their pods, and give itself the control plane's role",
		Fix:     addNodeRestriction,
	}}
}
