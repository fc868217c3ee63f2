package operator

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// plan returns the initial status of a Job, with its steps. The error is wait.Permanent if the Job is refused.
func (o *Operator) plan(ctx context.Context, job v1alpha1.Job) (status v1alpha1.Status, err error) {
	facts, err := o.readCluster(ctx)
	if err != nil {
		return status, err
	}
	job, digest, err := o.withConfig(ctx, job)
	if err != nil {
		return status, err
	}
	if err := o.addJobFacts(ctx, job, &facts); err != nil {
		return status, err
	}
	// A first plan shows which nodes are drained. Only their pods are read, since listing all is costly.
	status, err = operation.Plan(job, facts)
	if nodes := status.DrainedNodes(); len(nodes) > 0 {
		if facts.Drains, err = o.drainPlans(ctx, nodes); err != nil {
			return status, err
		}
		status, err = operation.Plan(job, facts)
	}
	if err != nil {
		return status, wait.Permanent(err)
	}
	status.ConfigDigest = digest
	return status, nil
}

// addJobFacts reads what only the plan of an upgrade or a rollback needs.
func (o *Operator) addJobFacts(ctx context.Context, job v1alpha1.Job, facts *operation.ClusterState) (err error) {
	switch {
	case job.Rollback != nil:
		var all []*v1alpha1.Operation
		all, err = o.Operations.List(ctx)
		facts.LastUpgrade = operation.LastUpgrade(all)
		if i := slices.IndexFunc(all, func(op *v1alpha1.Operation) bool { return op.Name == job.Rollback.Operation }); i >= 0 {
			facts.TakenBack = all[i]
		}
	case job.Upgrade != nil && !o.Adopted:
		applied := facts.Settings.Applied
		goal, _ := operation.TargetSettings(*job.Upgrade, applied) // the plan reports the error
		if upgrade.IsLaterMinor(goal.KubernetesVersion, applied.KubernetesVersion) {
			o.addDeprecatedAPIs(ctx, facts)
			facts.Passing, _, err = o.controlPlaneHealth(ctx)
		}
	}
	return err
}

// withConfig returns the Job with the Cluster file from its Secret, and the digest of that file.
func (o *Operator) withConfig(ctx context.Context, job v1alpha1.Job) (v1alpha1.Job, string, error) {
	if o.Adopted { // an adopted cluster cannot be upgraded, and its controller may read no Secret
		return job, "", nil
	}
	job, digest, err := o.Operations.WithConfig(ctx, job)
	if errors.Is(err, opclient.ErrConfigSecret) {
		err = wait.Permanent(err)
	}
	return job, digest, err
}

// drainPlans returns what a drain would do on each of these nodes.
func (o *Operator) drainPlans(ctx context.Context, nodes []string) (map[string]drain.Plan, error) {
	plans, err := kube.DrainPlans(ctx, o.Client, nodes)
	byNode := map[string]drain.Plan{}
	for _, plan := range plans {
		byNode[plan.Node] = plan
	}
	return byNode, err
}

// readCluster reads the nodes, workloads and settings that a plan is made from.
func (o *Operator) readCluster(ctx context.Context) (facts operation.ClusterState, err error) {
	facts.Adopted = o.Adopted
	nodes, err := o.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return facts, err
	}
	for _, n := range nodes.Items {
		// A Node that is only pre-registered has no host yet.
		if info := n.Status.NodeInfo; info.KubeletVersion != "" && (!o.Adopted || n.Labels[names.AdoptedLabel] == "true") {
			reported := report.FromAnnotation(&n)
			facts.Nodes = append(facts.Nodes, operation.Node{
				Name: n.Name, Address: kubeobject.InternalIP(&n), Arch: info.Architecture, ControlPlane: names.IsControlPlane(n.Labels),
				Kubelet: strings.TrimPrefix(info.KubeletVersion, "v"), Runtime: reported.Runtime, SettingsDigest: reported.SettingsDigest,
				Away: rollout.IsAway(&n), Bootlet: reported.Bootlet,
			})
		}
	}
	if o.Adopted {
		return facts, nil
	}
	sets, err := o.Client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return facts, err
	}
	facts.DaemonSets = kubeobject.Pointers(sets.Items)
	pods, err := o.Client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{LabelSelector: names.AppLabel + "=" + names.APIServer})
	if err != nil {
		return facts, err
	}
	configMaps, err := o.Client.CoreV1().ConfigMaps(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return facts, err
	}
	objects := rollout.Objects{
		Nodes: kubeobject.Pointers(nodes.Items), ConfigMaps: kubeobject.Pointers(configMaps.Items),
		Pods: slices.DeleteFunc(kubeobject.Pointers(pods.Items), func(pod *corev1.Pod) bool { return !kubeobject.PodReady(pod) }),
	}
	if objects.ServerVersion, err = kube.ServerVersion(ctx, o.Client); err != nil {
		return facts, err
	}
	addRolloutFacts(&facts, objects)
	_, facts.Settings, err = o.readSettings(ctx)
	return facts, err
}

// addRolloutFacts adds what the plan needs to know about kubelet rollouts: the drain rule, and each node's pool and config.
func addRolloutFacts(facts *operation.ClusterState, objects rollout.Objects) {
	cluster, canDrain := rollout.Observe(objects), rollout.CanDrain(objects.Nodes)
	facts.APIServers, facts.DrainRule = cluster.Bounds.APIServers, cluster.Settings.DrainRule()
	byName := map[string]*corev1.Node{}
	for _, object := range objects.Nodes {
		byName[object.Name] = object
	}
	for i, n := range facts.Nodes {
		object := byName[n.Name]
		facts.Nodes[i].OwnKubelet = metav1.HasLabel(object.ObjectMeta, names.PoolKubeletLabel)
		facts.Nodes[i].RolloutCanDrain = canDrain(object) && !rollout.IsAway(object) && !facts.Nodes[i].OwnKubelet
		facts.Nodes[i].KubeletConfig = cluster.ConfigOf(object)
	}
}

// readSettings returns the Secret with the cluster's settings, and its content. The error is wait.Permanent if
// that is missing or invalid.
func (o *Operator) readSettings(ctx context.Context) (*corev1.Secret, operation.Settings, error) {
	secret, err := o.Client.CoreV1().Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.SettingsSecret}}
	} else if err != nil {
		return nil, operation.Settings{}, err
	}
	settings, err := operation.SettingsOf(secret)
	if err != nil {
		return nil, settings, wait.Permanent(err)
	}
	return secret, settings, nil
}
