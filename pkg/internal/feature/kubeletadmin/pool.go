package kubeletadmin

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// CheckPool refuses a name that cannot be part of both an object's name and a label.
func CheckPool(pool string) error {
	if len(validation.IsDNS1123Subdomain(pool))+len(validation.IsValidLabelValue(names.PoolPrefix+pool)) > 0 {
		return fmt.Errorf("%.80q is not a pool's name\nuse at most %d lower-case letters, digits, hyphens and dots",
			pool, validation.LabelValueMaxLength-len(names.PoolPrefix))
	}
	return nil
}

func setName(pool string) string {
	if pool == "" {
		return names.Kubelet
	}
	return names.PoolPrefix + pool
}

// poolFlag repeats, for a command line, the pool of a DaemonSet or a ConfigMap.
func poolFlag(name string) string {
	if pool, ok := strings.CutPrefix(name, names.PoolPrefix); ok {
		return " --pool " + pool
	}
	return ""
}

// poolSet copies the cluster's DaemonSet for one pool.
func poolSet(cluster *appsv1.DaemonSet, pool string) *appsv1.DaemonSet {
	own := labels.Set{names.AppLabel: setName(pool)}
	set := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: setName(pool), Namespace: names.Namespace, Labels: own},
		Spec:       *cluster.Spec.DeepCopy(),
	}
	// Other labels stay behind: by them, a GitOps tool would take the copy for its own and prune it.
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

func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// allowPoolNodes removes the affinity against PoolKubeletLabel, and keeps any other.
func allowPoolNodes(spec *corev1.PodSpec) {
	terms := requiredTerms(spec)
	for i := range terms {
		term := &terms[i]
		term.MatchExpressions = slices.DeleteFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == names.PoolKubeletLabel })
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			continue
		}
		// This term now holds for every node, but Kubernetes reads an empty one as holding for none.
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

// setFor is the DaemonSet whose kubelet a node should run, or nil. It does not read PoolKubeletLabel, which follows later.
func (s snapshot) setFor(node *corev1.Node) *appsv1.DaemonSet {
	for _, name := range []string{setName(node.Labels[names.PoolLabel]), names.Kubelet} {
		if set := s.set(name); set != nil && set.DeletionTimestamp == nil && selects(&set.Spec.Template.Spec, node) {
			return set
		}
	}
	return nil
}

func selects(spec *corev1.PodSpec, node *corev1.Node) bool {
	terms := requiredTerms(spec)
	return labels.SelectorFromSet(spec.NodeSelector).Matches(labels.Set(node.Labels)) &&
		(len(terms) == 0 || slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
			return meets(term.MatchExpressions, node.Labels) && meets(term.MatchFields, labels.Set{metav1.ObjectNameField: node.Name})
		}))
}

func meets(requirements []corev1.NodeSelectorRequirement, values labels.Set) bool {
	return !slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool {
		operator := selection.Operator(strings.ToLower(string(r.Operator)))
		if r.Operator == corev1.NodeSelectorOpDoesNotExist {
			operator = selection.DoesNotExist
		}
		requirement, err := labels.NewRequirement(r.Key, operator, r.Values)
		return r.Key != names.PoolKubeletLabel && err == nil && !requirement.Matches(values)
	})
}

// warnOfEmptyPool lets a pool be set up before its nodes, and a misspelt one be noticed.
func (a Admin) warnOfEmptyPool(s snapshot, pool string) {
	if pool != "" && !slices.ContainsFunc(s.objects.Nodes, func(node *corev1.Node) bool { return node.Labels[names.PoolLabel] == pool }) {
		a.log("! no node is in pool %s: add one with 'kubectl label node NAME %s=%[1]s'", pool, names.PoolLabel)
	}
}
