package config

import (
	"regexp"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// Check finds problems in new input that take knowledge from outside this package. The Cluster may be invalid.
type Check func(Cluster) []strictyaml.Problem

// ValidateNew is Validate for new input, which must meet more rules. What stored holds already passes those:
// an earlier release accepted it, and a running cluster may depend on it. check may be nil.
func (c Cluster) ValidateNew(stored Cluster, check Check) error {
	return JoinProblems(c.problemsAsNew(stored, check).located(nil))
}

// newProblems holds the rules that stored settings may break.
func (c Cluster) newProblems(check Check) problems {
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

func (c Cluster) problemsAsNew(stored Cluster, check Check) problems {
	invalid := c.problems()
	found := c.newProblems(check).outside(invalid)
	if len(found) == 0 || stored.Kind == "" {
		return append(invalid, found...)
	}
	storedKey, ownKey := stored.problemKeys(), c.problemKeys()
	// Messages name the version, so those of stored are made again at the new one. What only that version refuses is new.
	faulty := map[problemKey]bool{}
	for _, problem := range stored.newProblems(check) {
		key := storedKey(problem)
		faulty[problemKey{field: key.field, flag: key.flag}] = true
	}
	stored.KubernetesVersion = c.KubernetesVersion
	known := map[problemKey]bool{}
	for _, problem := range stored.newProblems(check) {
		key := storedKey(problem)
		known[key] = faulty[problemKey{field: key.field, flag: key.flag}]
	}
	return append(invalid, slices.DeleteFunc(found, func(problem strictyaml.Problem) bool { return known[ownKey(problem)] })...)
}

// problemKey is the same for a problem whose item has only moved in its list. It holds the flag, since no message repeats a flag's value.
type problemKey struct{ field, message, flag string }

func (c Cluster) problemKeys() func(strictyaml.Problem) problemKey {
	flags := map[string]string{}
	for field, args := range map[string][]string{
		"apiServer": c.APIServer.ExtraArgs, "controllerManager": c.ControllerManager.ExtraArgs, "scheduler": c.Scheduler.ExtraArgs,
		"etcd": c.Etcd.ExtraArgs, "kubelet": c.Kubelet.ExtraArgs,
	} {
		for i, arg := range args {
			flags[item(field+".extraArgs", i)] = arg
		}
	}
	index := regexp.MustCompile(`\[\d+\]`)
	return func(problem strictyaml.Problem) problemKey {
		return problemKey{index.ReplaceAllString(problem.Path, ""), problem.Message, flags[problem.Path]}
	}
}
