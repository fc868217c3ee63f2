package operation

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Facts are all that a plan depends on.
type Facts struct {
	// Adopted says that the control plane is kubeadm's. There are no Settings then.
	Adopted  bool
	Settings Settings
	// Nodes are those that bootlet runs on.
	Nodes      []Node
	APIServers []string
	DaemonSets []*appsv1.DaemonSet
	// DrainRule is that of the rollouts' settings.
	DrainRule drain.Rule
	// Drains are by node. Only those of a plan's DrainedNodes are read.
	Drains map[string]drain.Plan
}

// Node is what a plan knows of one.
type Node struct {
	Name, Arch, Kubelet string
	ControlPlane        bool
	// OwnKubelet says that its pool has a kubelet version of its own, which an upgrade leaves.
	OwnKubelet bool
	// RolloutCanDrain says that it is there, that it runs the cluster's kubelet and not a pool's, and that another node takes pods.
	RolloutCanDrain bool
	KubeletConfig   json.RawMessage
}

// planVersion is raised when a Job gains a field that an older controller must not ignore.
const planVersion = 2

// ErrOldController refuses a Job that the cluster's controller would carry out unsafely.
var ErrOldController = hint.Errorf("the cluster's bootlet is older than this command, and would not check its drains or encrypt its settings").
	Fix("first run 'bootlet upgrade --bootlet' with this binary")

// CheckController fails if a dry run's plan shows that the controller does not know all of its Job.
func CheckController(o *v1alpha1.Operation) error {
	if (o.Spec.Upgrade != nil || o.Spec.Reboot != nil) && o.Status.PlanVersion < planVersion {
		return ErrOldController
	}
	return nil
}

// Plan lists the steps of a Job, or says why it is refused.
func Plan(job v1alpha1.Job, facts Facts) (v1alpha1.Status, error) {
	p := &planner{Facts: facts, Status: v1alpha1.Status{PlanVersion: planVersion}}
	for _, n := range slices.SortedFunc(slices.Values(facts.Nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) }) {
		if n.ControlPlane {
			p.controlPlane = append(p.controlPlane, n.Name)
		} else {
			p.workers = append(p.workers, n.Name)
		}
	}
	var err error
	switch {
	case job.Reboot != nil:
		err = p.reboot(*job.Reboot)
	case job.Bootlet != nil:
		err = p.bootlet(*job.Bootlet)
	case facts.Adopted:
		err = ErrKubeadms
	case len(p.controlPlane) == 0:
		err = hint.Errorf("no Node has the label %s", names.ControlPlaneLabel).Fix("run 'bootlet recover' on a control-plane node")
	case job.Upgrade != nil:
		err = p.upgrade(*job.Upgrade)
	case job.RenewCertificates != nil:
		p.Task = "Renew certificates"
		p.everywhere(v1alpha1.Renew, "Renew the certificates of")
	case job.RotateCA != nil:
		p.rotateCA(*job.RotateCA)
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

// ErrKubeadms refuses what an adopted cluster leaves to kubeadm.
var ErrKubeadms = hint.Errorf("this cluster is adopted: its control plane and certificates are kubeadm's").
	Fix("use 'kubeadm upgrade' or 'kubeadm certs'; 'bootlet kubelet upgrade' moves its kubelets")

type planner struct {
	Facts
	v1alpha1.Status
	controlPlane, workers []string
	// drainRule is the Job's. kubeletsAt is the version that the steps so far give the kubelets, if any.
	drainRule  drain.Rule
	kubeletsAt string
}

func (p *planner) add(step v1alpha1.Step, nodes ...string) {
	for _, name := range nodes {
		step.Nodes = append(step.Nodes, v1alpha1.NodeProgress{Name: name, State: v1alpha1.StatePending})
	}
	step.State = v1alpha1.StatePending
	p.Steps = append(p.Steps, step)
}

// onWorkers leaves out the step where there are none.
func (p *planner) onWorkers(step v1alpha1.Step) {
	if len(p.workers) > 0 {
		p.add(step, p.workers...)
	}
}

// everywhere takes the control-plane nodes one at a time, and then all workers.
func (p *planner) everywhere(action v1alpha1.Action, what string) {
	for _, name := range p.controlPlane {
		p.add(v1alpha1.Step{Name: what + " " + name, Action: action}, name)
	}
	p.onWorkers(v1alpha1.Step{Name: what + " the workers", Action: action})
}

func (p *planner) check() {
	p.add(v1alpha1.Step{Name: "Check the control plane's health", Action: v1alpha1.Check}, p.controlPlane...)
}

func (p *planner) backup() {
	p.add(v1alpha1.Step{Name: "Save a backup on " + p.controlPlane[0], Action: v1alpha1.Backup}, p.controlPlane[0])
}

func (p *planner) restart(kind, name string) {
	object := v1alpha1.Object{Kind: kind, Namespace: names.Namespace, Name: name}
	p.add(v1alpha1.Step{Name: "Restart " + name, Action: v1alpha1.Restart, Object: &object})
}

func (p *planner) rotateCA(rotation v1alpha1.RotateCA) {
	p.Task = "Rotate the CA"
	p.check()
	p.backup()
	p.add(v1alpha1.Step{Name: "Make new authorities on " + p.controlPlane[0], Action: v1alpha1.NewAuthorities}, p.controlPlane[0])
	p.add(v1alpha1.Step{Name: "Announce the new CA, and hold new joins", Action: v1alpha1.AnnounceCA})
	p.everywhere(v1alpha1.Trust, "Trust both authorities on")
	p.restart("DaemonSet", names.APIServer)
	p.everywhere(v1alpha1.Reissue, "Reissue the certificates of")
	if !rotation.Force {
		p.add(v1alpha1.Step{Name: "Check that no node depends on the old CA", Action: v1alpha1.CheckDependents})
	}
	p.everywhere(v1alpha1.Drop, "Drop the old authorities on")
	p.restart("DaemonSet", names.APIServer)
	p.add(v1alpha1.Step{Name: "Publish the new CA alone", Action: v1alpha1.PublishCA})
	// Pods read their CA once. The new one has reached their volumes by now.
	if !p.Settings.Applied.KubeProxy.Disabled {
		p.restart("DaemonSet", "kube-proxy")
	}
	if !p.Settings.Applied.CoreDNS.Disabled {
		p.restart("Deployment", "coredns")
	}
	p.restart("DaemonSet", names.Controller)
	p.backup()
}

func (p *planner) reboot(reboot v1alpha1.Reboot) error {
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
		p.add(v1alpha1.Step{Name: "Drain and reboot " + name, Action: v1alpha1.RebootNode, Drains: []drain.Plan{{Node: name}}}, name)
		// An adopted cluster may have more control-plane nodes than these, so its etcd is queried just before the reboot instead.
		if slices.Contains(p.controlPlane, name) && !p.Adopted && !reboot.AllowDowntime && len(p.controlPlane) < needed {
			problems = append(problems, hint.Errorf("the API would be down while %s reboots: that takes %d control-plane nodes", name, needed).
				Fix("leave it out, or pass --allow-downtime"))
		}
	}
	return errors.Join(problems...)
}

func (p *planner) bootlet(bootlet v1alpha1.Bootlet) error {
	p.Task = "Upgrade bootlet"
	for _, n := range p.Nodes {
		i := slices.IndexFunc(bootlet.Builds, func(build v1alpha1.Binary) bool { return build.Arch == n.Arch })
		if i < 0 {
			return hint.Errorf("node %s needs a build of bootlet for %s", n.Name, n.Arch).Fix("give one for each architecture")
		} else if p.Adopted && bootlet.Builds[i].URL == "" {
			return hint.Errorf("the nodes of an adopted cluster hand each other no files").Fix("say where they can fetch it, with --bootlet-url")
		}
	}
	all := slices.Concat(p.workers, p.controlPlane)
	p.add(v1alpha1.Step{Name: "Fetch bootlet on every node", Action: v1alpha1.Fetch}, all...)
	for _, name := range all {
		p.add(v1alpha1.Step{Name: "Try bootlet on " + name, Action: v1alpha1.TryBootlet}, name)
	}
	p.restart("DaemonSet", names.Controller)
	return nil
}
