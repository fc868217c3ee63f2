package extraargs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// controllerName returns the full name of one of the controller manager's controllers, most of which have an older one too.
func controllerName(name string) string {
	if full, renamed := map[string]string{
		"attachdetach":             "persistentvolume-attach-detach-controller",
		"bootstrapsigner":          "bootstrap-signer-controller",
		"csrapproving":             "certificatesigningrequest-approving-controller",
		"csrsigning":               "certificatesigningrequest-signing-controller",
		"endpoint":                 "endpoints-controller",
		"garbagecollector":         "garbage-collector-controller",
		"horizontalpodautoscaling": "horizontal-pod-autoscaler-controller",
		"nodeipam":                 "node-ipam-controller",
		"nodelifecycle":            "node-lifecycle-controller",
		"podgc":                    "pod-garbage-collector-controller",
		"pv-protection":            "persistentvolume-protection-controller",
		"pvc-protection":           "persistentvolumeclaim-protection-controller",
		"root-ca-cert-publisher":   "root-ca-certificate-publisher-controller",
		"tokencleaner":             "token-cleaner-controller",
	}[name]; renamed {
		return full
	}
	return strings.TrimSuffix(name, "-controller") + "-controller"
}

// workloadControllers lists the controllers without which workloads or nodes stop working, now or at their next change.
func workloadControllers() []string {
	var full []string
	for name := range strings.FieldsSeq(`attachdetach clusterrole-aggregation cronjob csrapproving csrsigning daemonset deployment
		disruption endpointslice garbagecollector horizontalpodautoscaling job namespace nodeipam nodelifecycle persistentvolume-binder
		podgc pv-protection pvc-protection replicaset resourcequota root-ca-cert-publisher serviceaccount statefulset taint-eviction`) {
		full = append(full, controllerName(name))
	}
	return full
}

// ControllersTurnedOff returns the controllers that workloads need, and that the controller manager runs with the flags before and
// not with those after.
func ControllersTurnedOff(before, after cmdline.Flags) []string {
	return slices.DeleteFunc(workloadControllers(), func(name string) bool { return !runs(before, name) || runs(after, name) })
}

// runs reports whether a controller manager with these flags starts a controller that is on by default.
func runs(flags cmdline.Flags, controller string) bool {
	isOn := func(flag string, byDefault bool) bool {
		value, given := flags.Get(flag)
		on, err := strconv.ParseBool(cmp.Or(value, "true"))
		return given && err == nil && on || !given && byDefault
	}
	if controller == controllerName("garbagecollector") && !isOn("enable-garbage-collector", true) ||
		controller == controllerName("nodeipam") && !isOn("allocate-node-cidrs", false) {
		return false
	}
	// The first item that names the controller counts.
	items := flags.List("controllers")
	for _, item := range items {
		if name, off := strings.CutPrefix(item, "-"); controllerName(name) == controller {
			return !off
		}
	}
	return !flags.Has("controllers") || slices.Contains(items, "*")
}
