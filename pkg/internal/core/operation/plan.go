// Package operation turns an Operation's Job into a list of steps (Plan), and decides which Operation and which step
// runs next (Active, Advance). It does no I/O: package operator carries the steps out.
package operation

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// ClusterState is all that Plan needs to know about the cluster.
type ClusterState struct {
	// Adopted says that the control plane is kubeadm's. There are no Settings then.
	Adopted  bool
	Settings Settings
	// Nodes are the nodes that bootlet runs on.
	Nodes []Node
	// APIServers are the versions of the API servers.
	APIServers []string
	DaemonSets []*appsv1.DaemonSet
	// DrainRule is the drain rule in the rollout settings.
	DrainRule drain.Rule
	// Drains says, by node, what a drain would delete. Only the entries for a plan's DrainedNodes are read.
	Drains map[string]drain.Plan
	// Passing is for v1alpha1.Baseline.
	Passing []string
	// Deprecated are the deprecated APIs that clients have used. UnreadMetrics says why some may be missing.
	Deprecated    []DeprecatedAPI
	UnreadMetrics []string
	// TakenBack is the Operation that a rollback names, if that exists.
	TakenBack *v1alpha1.Operation
	// LastUpgrade is the name of the newest upgrade that has begun.
	LastUpgrade string
}

// Node is what Plan needs to know about one node. Kubelet is the version that it runs.
type Node struct {
	Name, Address, Arch, Kubelet string
	ControlPlane, Away           bool
	// OwnKubelet says that the node's pool pins its own kubelet version, which an upgrade does not change.
	OwnKubelet bool
	// RolloutCanDrain says that the node is not Away, that it runs the cluster's kubelet, and that another node would take its pods.
	RolloutCanDrain bool
	KubeletConfig   json.RawMessage
	// Runtime, SettingsDigest and Bootlet are from the node's report.
	Bootlet        report.BootletUpgrade
	Runtime        *config.RuntimeVersions
	SettingsDigest string
}

// planVersion is raised when a Job gains a field that an older controller must not ignore.
const planVersion = 2

// ErrOldController refuses a Job that the cluster's controller would carry out unsafely.
var ErrOldController = hint.Errorf(
	"the cluster's bootlet is older than this command, and would not check its drains or encrypt its settings").
	Fix("first run 'bootlet upgrade --bootlet' with this binary")

// CheckController returns ErrOldController if a dry run's plan shows that the controller ignores some fields of the Job.
func CheckController(o *v1alpha1.Operation) error {
	if (o.Spec.Upgrade != nil || o.Spec.Reboot != nil) && o.Status.PlanVersion < planVersion {
		return ErrOldController
	}
	return nil
}

// Plan lists the steps of a Job, or says why it is refused.
func Plan(job v1alpha1.Job, cluster ClusterState) (v1alpha1.Status, error) {
	p := &planner{ClusterState: cluster, Status: v1alpha1.Status{PlanVersion: planVersion}}
	for _, n := range slices.SortedFunc(slices.Values(cluster.Nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) }) {
		if n.ControlPlane {
			p.controlPlane = append(p.controlPlane, n.Name)
		} else {
			p.workers = append(p.workers, n.Name)
		}
	}
	var err error
	switch {
	case job.Reboot != nil:
		err = p.planReboot(*job.Reboot)
	case job.Bootlet != nil:
		err = p.planBootletUpgrade(*job.Bootlet)
	case job.Rollback != nil && cluster.TakenBack != nil && cluster.TakenBack.Spec.Bootlet != nil:
		err = p.planBootletRollback(cluster.TakenBack)
	case cluster.Adopted:
		err = ErrManagedByKubeadm
	case len(p.controlPlane) == 0:
		err = hint.Errorf("no Node has the label %s", names.ControlPlaneLabel).Fix("run 'bootlet recover' on a control-plane node")
	case job.Upgrade != nil:
		err = p.planUpgrade(*job.Upgrade)
	case job.Rollback != nil:
		err = p.planRollback(*job.Rollback)
	case job.RotateKeys != nil:
		err = p.planKeyRotation()
	case job.RenewCertificates != nil:
		p.Task = "Renew certificates"
		p.addStepsOnAllNodes(v1alpha1.Renew, "Renew the certificates of")
	case job.RotateCA != nil:
		p.planCARotation(*job.RotateCA)
	default:
		err = hint.Errorf("this controller knows no such Operation").Fix("upgrade bootlet first")
	}
	if err == nil {
		err = p.describeDrains(job)
	}
	if err != nil {
		return v1alpha1.Status{Task: p.Task}, err
	}
	return p.Status, nil
}

// ErrManagedByKubeadm refuses a task that kubeadm must do in an adopted cluster.
var ErrManagedByKubeadm = hint.Errorf("this cluster is adopted: its control plane and certificates are kubeadm's").
	Fix("use 'kubeadm upgrade' or 'kubeadm certs'; 'bootlet kubelet upgrade' moves its kubelets")

// planner builds the Status of one Job, step by step.
type planner struct {
	ClusterState
	v1alpha1.Status
	controlPlane, workers []string
	// drainRule is the Job's drain rule.
	drainRule drain.Rule
	// kubeletVersion is the version that the kubelets have after the steps so far, if those change it.
	kubeletVersion string
}

// addStep appends a pending step that runs on those nodes.
func (p *planner) addStep(step v1alpha1.Step, nodes ...string) {
	for _, name := range nodes {
		step.Nodes = append(step.Nodes, v1alpha1.NodeProgress{Name: name, State: v1alpha1.StatePending})
	}
	step.State = v1alpha1.StatePending
	p.Steps = append(p.Steps, step)
}

// addWorkersStep appends a step that runs on all workers, unless there are none.
func (p *planner) addWorkersStep(step v1alpha1.Step) {
	if len(p.workers) > 0 {
		p.addStep(step, p.workers...)
	}
}

// addStepsOnAllNodes appends a step for each control-plane node, and then one for all workers. what is the start of their names.
func (p *planner) addStepsOnAllNodes(action v1alpha1.Action, what string) {
	for _, name := range p.controlPlane {
		p.addStep(v1alpha1.Step{Name: what + " " + name, Action: action}, name)
	}
	p.addWorkersStep(v1alpha1.Step{Name: what + " the workers", Action: action})
}

func (p *planner) addHealthCheck() {
	p.addStep(v1alpha1.Step{Name: "Check the control plane's health", Action: v1alpha1.Check}, p.controlPlane...)
}

func (p *planner) addBackup() {
	p.addStep(v1alpha1.Step{Name: "Save a backup on " + p.controlPlane[0], Action: v1alpha1.Backup}, p.controlPlane[0])
}

func (p *planner) addRestart(kind, name string) {
	object := v1alpha1.Object{Kind: kind, Namespace: names.Namespace, Name: name}
	p.addStep(v1alpha1.Step{Name: "Restart " + name, Action: v1alpha1.Restart, Object: &object})
}

// planCARotation plans a CA rotation in three stages, each finished on all nodes before the next: trust both CAs, reissue, drop the old CA.
func (p *planner) planCARotation(rotation v1alpha1.RotateCA) {
	p.Task = "Rotate the CA"
	p.addHealthCheck()
	p.addBackup()
	p.addStep(v1alpha1.Step{Name: "Make new authorities on " + p.controlPlane[0], Action: v1alpha1.NewAuthorities}, p.controlPlane[0])
	p.addStep(v1alpha1.Step{Name: "Announce the new CA, and hold new joins", Action: v1alpha1.AnnounceCA})
	p.addStepsOnAllNodes(v1alpha1.Trust, "Trust both authorities on")
	p.addRestart("DaemonSet", names.APIServer)
	p.addStepsOnAllNodes(v1alpha1.Reissue, "Reissue the certificates of")
	if !rotation.Force {
		p.addStep(v1alpha1.Step{Name: "Check that no node depends on the old CA", Action: v1alpha1.CheckDependents})
	}
	p.addStepsOnAllNodes(v1alpha1.Drop, "Drop the old authorities on")
	p.addRestart("DaemonSet", names.APIServer)
	p.addStep(v1alpha1.Step{Name: "Publish the new CA alone", Action: v1alpha1.PublishCA})
	// Pods read their CA once. The new one has reached their volumes by now.
	if !p.Settings.Applied.KubeProxy.Disabled {
		p.addRestart("DaemonSet", "kube-proxy")
	}
	if !p.Settings.Applied.CoreDNS.Disabled {
		p.addRestart("Deployment", "coredns")
	}
	p.addAddonRestarts()
	p.addRestart("DaemonSet", names.Controller)
	p.addBackup()
}

// planKeyRotation plans a rotation of the keys of Secrets and tokens. Every API server reads with the new keys before any writes
// with them, and the old keys go once nothing that they made is left.
func (p *planner) planKeyRotation() error {
	p.Task = "Rotate the keys"
	if _, own := cmdline.Flags(p.Settings.Applied.APIServer.ExtraArgs).Get("service-account-signing-key-file"); own {
		return hint.Errorf("apiServer.extraArgs names your own key for tokens").Fix("rotate that yourself, or take the flag out")
	}
	p.Warnings = []string{
		"ServiceAccount tokens that are kept outside pods stop working, and so do the tokens for joining the control plane",
		"a program that never reads its token again must be restarted afterwards",
	}
	first := p.controlPlane[0]
	p.addHealthCheck()
	p.addBackup()
	p.addStep(v1alpha1.Step{Name: "Make new keys on " + first, Action: v1alpha1.NewKeys}, first)
	p.addStep(v1alpha1.Step{Name: "Accept the new keys", Action: v1alpha1.AcceptKeys}, p.controlPlane...)
	p.addRestart("DaemonSet", names.APIServer)
	p.addStep(v1alpha1.Step{Name: "Encrypt and sign with the new keys", Action: v1alpha1.UseKeys}, p.controlPlane...)
	p.addRestart("DaemonSet", names.APIServer)
	p.addRestart("DaemonSet", names.ControllerManager)
	p.addStep(v1alpha1.Step{Name: "Encrypt every Secret again", Action: v1alpha1.RewriteSecrets}, first)
	// Nodes may join meanwhile, so this step finds them itself.
	p.addStep(v1alpha1.Step{Name: "Renew the tokens of all pods", Action: v1alpha1.RenewTokens})
	p.addStep(v1alpha1.Step{Name: "Wait for programs to read their new tokens", Action: v1alpha1.WaitForClients})
	p.addStep(v1alpha1.Step{Name: "Drop the old keys", Action: v1alpha1.DropKeys}, p.controlPlane...)
	p.addRestart("DaemonSet", names.APIServer)
	p.addBackup()
	return nil
}

// planReboot plans a drain and a reboot of each chosen node, workers first. It refuses to take the API down unless that is allowed.
func (p *planner) planReboot(reboot v1alpha1.Reboot) error {
	p.Task = "Reboot"
	p.drainRule.Allow = reboot.Allow
	all := slices.Concat(p.workers, p.controlPlane)
	var problems []error
	for _, name := range reboot.Nodes {
		if !slices.Contains(all, name) {
			problems = append(problems, hint.Errorf("bootlet runs on no node %s", name).Fix("'bootlet status' lists them"))
		}
	}
	needed := 3 // control-plane nodes, for etcd's quorum
	if p.Settings.Applied.Etcd.External != nil {
		needed = 2
	}
	for _, name := range all {
		if len(reboot.Nodes) > 0 && !slices.Contains(reboot.Nodes, name) {
			continue
		}
		p.addStep(v1alpha1.Step{Name: "Drain and reboot " + name, Action: v1alpha1.RebootNode, Drains: []drain.Plan{{Node: name}}}, name)
		// An adopted cluster may have more control-plane nodes than these, so its etcd is queried just before the reboot instead.
		if slices.Contains(p.controlPlane, name) && !p.Adopted && !reboot.AllowDowntime && len(p.controlPlane) < needed {
			problems = append(problems, hint.Errorf("the API would be down while %s reboots: that takes %d control-plane nodes", name, needed).
				Fix("leave it out, or pass --allow-downtime"))
		}
	}
	return errors.Join(problems...)
}

// planBootletUpgrade plans an upgrade of bootlet itself: all nodes fetch the new build, and then try it one at a time, workers first.
func (p *planner) planBootletUpgrade(bootlet v1alpha1.Bootlet) error {
	p.Task = "Upgrade bootlet"
	for _, n := range p.Nodes {
		i := slices.IndexFunc(bootlet.Builds, func(build v1alpha1.Binary) bool { return build.Arch == n.Arch })
		if i < 0 {
			return hint.Errorf("node %s needs a build of bootlet for %s", n.Name, n.Arch).Fix("give one for each architecture")
		} else if p.Adopted && bootlet.Builds[i].URL == "" {
			return hint.Errorf("the nodes of an adopted cluster do not serve files to each other").
				Fix("say where they can fetch it, with --bootlet-url")
		}
	}
	all := slices.Concat(p.workers, p.controlPlane)
	p.addStep(v1alpha1.Step{Name: "Fetch bootlet on every node", Action: v1alpha1.Fetch}, all...)
	for _, name := range all {
		p.addStep(v1alpha1.Step{Name: "Try bootlet on " + name, Action: v1alpha1.TryBootlet}, name)
	}
	p.addRestart("DaemonSet", names.Controller)
	return nil
}
