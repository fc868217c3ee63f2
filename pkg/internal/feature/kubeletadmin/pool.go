package kubeletadmin

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// CheckPool returns an error if pool cannot be part of both an object's name and a label's value.
func CheckPool(pool string) error {
	if len(validation.IsDNS1123Subdomain(pool))+len(validation.IsValidLabelValue(names.PoolPrefix+pool)) > 0 {
		return hint.Errorf("%.80q is not a pool's name", pool).
			Fix("use at most %d lower-case letters, digits, hyphens and dots", validation.LabelValueMaxLength-len(names.PoolPrefix))
	}
	return nil
}

// daemonSetName returns the name of a pool's kubelet DaemonSet, or of the cluster's for "".
func daemonSetName(pool string) string {
	if pool == "" {
		return names.Kubelet
	}
	return names.PoolPrefix + pool
}

// poolFlag returns " --pool POOL" for the name of a pool's DaemonSet or ConfigMap, and "" for any other name.
func poolFlag(name string) string {
	if pool, ok := strings.CutPrefix(name, names.PoolPrefix); ok {
		return " --pool " + pool
	}
	return ""
}

// newPoolDaemonSet returns a copy of the cluster's kubelet DaemonSet that selects only one pool's nodes.
func newPoolDaemonSet(cluster *appsv1.DaemonSet, pool string) *appsv1.DaemonSet {
	own := labels.Set{names.AppLabel: daemonSetName(pool)}
	set := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: daemonSetName(pool), Namespace: names.Namespace, Labels: own},
		Spec:       *cluster.Spec.DeepCopy(),
	}
	// Other labels are not copied: with them, a GitOps tool would treat the copy as its own and prune it.
	if adopted, ok := cluster.Labels[names.AdoptedLabel]; ok {
		set.Labels = labels.Merge(own, labels.Set{names.AdoptedLabel: adopted})
	}
	set.Spec.Selector = &metav1.LabelSelector{MatchLabels: own}
	template := &set.Spec.Template
	template.Labels = labels.Merge(template.Labels, own)
	template.Spec.NodeSelector = labels.Merge(template.Spec.NodeSelector, labels.Set{names.PoolLabel: pool})
	allowPoolNodes(&template.Spec)
	return set
}

// requiredTerms returns the terms of a pod's required node affinity, if it has one.
func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// allowPoolNodes removes the node affinity that excludes nodes with PoolKubeletLabel, and keeps any other.
func allowPoolNodes(spec *corev1.PodSpec) {
	isPoolKubeletLabel := func(r corev1.NodeSelectorRequirement) bool { return r.Key == names.PoolKubeletLabel }
	terms := requiredTerms(spec)
	for i := range terms {
		term := &terms[i]
		term.MatchExpressions = slices.DeleteFunc(term.MatchExpressions, isPoolKubeletLabel)
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			continue
		}
		// The term should match every node, but in Kubernetes an empty term matches none. So remove the affinity.
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		if len(spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) == 0 {
			spec.Affinity.NodeAffinity = nil
		}
		if *spec.Affinity == (corev1.Affinity{}) {
			spec.Affinity = nil
		}
		return
	}
}

// daemonSetFor returns the DaemonSet whose kubelet a node should run, or nil.
// It ignores PoolKubeletLabel, which the controller sets only later.
func (view clusterView) daemonSetFor(node *corev1.Node) *appsv1.DaemonSet {
	for _, name := range []string{daemonSetName(node.Labels[names.PoolLabel]), names.Kubelet} {
		if set := view.daemonSet(name); set != nil && set.DeletionTimestamp == nil && selectsNode(&set.Spec.Template.Spec, node) {
			return set
		}
	}
	return nil
}

// selectsNode reports whether a pod's nodeSelector and required node affinity match node.
func selectsNode(spec *corev1.PodSpec, node *corev1.Node) bool {
	terms := requiredTerms(spec)
	return labels.SelectorFromSet(spec.NodeSelector).Matches(labels.Set(node.Labels)) &&
		(len(terms) == 0 || slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
			return meetsRequirements(term.MatchExpressions, node.Labels) &&
				meetsRequirements(term.MatchFields, labels.Set{metav1.ObjectNameField: node.Name})
		}))
}

// meetsRequirements reports whether values meet all the requirements. It skips invalid ones, and those about PoolKubeletLabel.
func meetsRequirements(requirements []corev1.NodeSelectorRequirement, values labels.Set) bool {
	return !slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool {
		operator := selection.Operator(strings.ToLower(string(r.Operator)))
		if r.Operator == corev1.NodeSelectorOpDoesNotExist {
			operator = selection.DoesNotExist
		}
		requirement, err := labels.NewRequirement(r.Key, operator, r.Values)
		return r.Key != names.PoolKubeletLabel && err == nil && !requirement.Matches(values)
	})
}

// warnOfEmptyPool warns if no node is in the pool, which may be misspelt. It is no error: a pool may be set up before its nodes.
func (a Admin) warnOfEmptyPool(view clusterView, pool string) {
	if pool != "" && !slices.ContainsFunc(view.objects.Nodes, func(node *corev1.Node) bool { return node.Labels[names.PoolLabel] == pool }) {
		a.logf("! no node is in pool %s: add one with 'kubectl label node NAME %s=%[1]s'", pool, names.PoolLabel)
	}
}
