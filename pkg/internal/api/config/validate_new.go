package config

import (
	"regexp"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// Check is an additional validation of new input, for rules that need another package. The Cluster may be invalid.
type Check func(Cluster) []strictyaml.Problem

// ValidateNew is Validate with the stricter rules for new input. A problem that stored has already is not reported:
// an earlier release accepted it, and a running cluster may depend on it. check may be nil.
func (c Cluster) ValidateNew(stored Cluster, check Check) error {
	return JoinProblems(c.problemsAsNewInput(stored, check).withOrigins(nil))
}

// newInputProblems applies the rules that only new input must meet.
func (c Cluster) newInputProblems(check Check) problems {
	var p problems
	c.checkHosts(&p)
	c.checkMetricsPort(&p)
	c.Node.checkReserved(&p)
	c.checkKubeletAgrees(&p)
	c.checkKubeletVersion(&p)
	c.checkKubeProxyAgrees(&p)
	if check != nil {
		p = append(p, check(c)...)
	}
	return p
}

// problemsAsNewInput returns the problems that ValidateNew reports.
func (c Cluster) problemsAsNewInput(stored Cluster, check Check) problems {
	invalid := c.problems()
	found := c.newInputProblems(check).exceptFieldsOf(invalid)
	if len(found) == 0 || stored.Kind == "" {
		return append(invalid, found...)
	}
	storedKey, ownKey := stored.problemKeys(), c.problemKeys()
	// Messages name the version, so stored is validated again at the new version to get comparable messages.
	// A problem counts as known only if its field had one at the stored version too.
	faulty := map[problemKey]bool{}
	for _, problem := range stored.newInputProblems(check) {
		key := storedKey(problem)
		faulty[problemKey{field: key.field, flag: key.flag}] = true
	}
	stored.KubernetesVersion = c.KubernetesVersion
	known := map[problemKey]bool{}
	for _, problem := range stored.newInputProblems(check) {
		key := storedKey(problem)
		known[key] = faulty[problemKey{field: key.field, flag: key.flag}]
	}
	return append(invalid, slices.DeleteFunc(found, func(problem strictyaml.Problem) bool { return known[ownKey(problem)] })...)
}

// problemKey identifies a problem wherever its item is in a list. It includes the flag, since no message has a flag's value.
type problemKey struct{ field, message, flag string }

// problemKeys returns a function that gives the problemKey of one of c's problems.
func (c Cluster) problemKeys() func(strictyaml.Problem) problemKey {
	flags := map[string]string{}
	for field, args := range map[string][]string{
		"apiServer": c.APIServer.ExtraArgs, "controllerManager": c.ControllerManager.ExtraArgs, "scheduler": c.Scheduler.ExtraArgs,
		"etcd": c.Etcd.ExtraArgs, "kubelet": c.Kubelet.ExtraArgs,
	} {
		for i, arg := range args {
			flags[itemPath(field+".extraArgs", i)] = arg
		}
	}
	index := regexp.MustCompile(`\[\d+\]`)
	return func(problem strictyaml.Problem) problemKey {
		return problemKey{index.ReplaceAllString(problem.Path, ""), problem.Message, flags[problem.Path]}
	}
}
