package exemption

import (
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
)

// The names of the match conditions that bootlet adds.
const (
	// OwnPodsCondition exempts what it takes to make and run bootlet's own pods.
	OwnPodsCondition = "bootlet.io/own-pods"
	// recoveryCondition also exempts the requests of a recovery and of its node.
	recoveryCondition = "bootlet.io/recovery"
)

const (
	// RecoveryUser is whom a recovery impersonates, so that the administrator's other requests are not exempt.
	RecoveryUser = "bootlet:recovery"

	serviceAccountPrefix = "system:serviceaccount:" + names.Namespace + ":"
	daemonSetController  = serviceAccountPrefix + "daemon-set-controller"
	// askAnnotation, on a pod, names a hook that evaluates the pod in spite of its exemption.
	askAnnotation = "bootlet.io/ask"
)

// scope says what a condition exempts.
type scope struct {
	daemonSets []string
	// recoveringNode is set only for a recovery's condition.
	recoveringNode string
}

// exemptNames returns the sorted names of bootlet's DaemonSets, including those that a recovery has not yet created again.
func exemptNames(live []appsv1.DaemonSet, rendered renderedSets) []string {
	all := slices.Collect(maps.Keys(rendered))
	for _, set := range ownDaemonSets(live, rendered) {
		all = append(all, set.Name)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// condition renders the match condition that exempts this scope from hook.
func (s scope) condition(hook Hook) (admissionv1.MatchCondition, error) {
	match := admissionv1.MatchCondition{Name: OwnPodsCondition}
	if s.recoveringNode != "" {
		match.Name = recoveryCondition
	}
	text, err := manifest.Fill("exemption.yaml", map[string]string{
		"DaemonSets":          strings.ReplaceAll(strings.Join(s.daemonSets, "|"), ".", "[.]"),
		"DaemonSetController": daemonSetController,
		"Controller":          serviceAccountPrefix + names.Controller,
		"AskAnnotation":       askAnnotation,
		"Hook":                hook.id(),
		"RecoveringNode":      s.recoveringNode,
		"RecoveryUser":        RecoveryUser,
		"CanaryNamespace":     names.CanaryNamespace,
	})
	if err != nil {
		return match, err
	}
	err = yaml.UnmarshalStrict(text, &match)
	return match, err
}
