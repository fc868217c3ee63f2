package operation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// planRollback plans the way back from an upgrade or a change of settings.
func (p *planner) planRollback(r v1alpha1.Rollback) (err error) {
	p.Task = "Roll back"
	p.drainRule = p.DrainRule.WithOverride(r.Rule)
	if p.Undoes, err = p.recordToUndo(r); err != nil {
		return err
	}
	goal := p.Settings.Before(p.Undoes)
	if p.Undoes == "" && len(p.Settings.Unfinished) == 0 {
		return nil
	}
	if err := p.checkWayBack(goal); err != nil {
		return err
	}
	versionChanges := slices.ContainsFunc(p.Settings.Bases(), func(c config.Cluster) bool {
		return c.KubernetesVersion != goal.KubernetesVersion
	})
	if p.TakenBack != nil && p.TakenBack.Status.Before != nil {
		p.Kubelets = p.TakenBack.Status.Before.Kubelets
		// An upgrade to the cluster's own version changes the kubelets alone.
		versionChanges = versionChanges || hasStep(p.TakenBack.Status, v1alpha1.Fetch) && !slices.Equal(p.Kubelets, p.pinnedKubelets())
	}
	if versionChanges {
		p.Task = "Roll back to " + goal.KubernetesVersion
	}
	if p.Undoes == "" && p.Settings.isOnlyFirstHalf() {
		p.addFirstHalfRollback(goal)
		return nil
	}
	if err := errors.Join(p.checkNoneAway(goal), p.checkAllowFrom(goal.Firewall)); err != nil {
		return err
	}
	for _, base := range p.Settings.Bases() {
		if len(p.Changes) == 0 {
			p.Changes = HideFlagValues(upgrade.Diff(base, goal))
		}
	}
	p.addHealthCheck()
	if versionChanges {
		p.addFetchSteps()
	}
	return p.addVersionSteps(p.Settings, goal, versionChanges, true)
}

// recordToUndo returns the UID of the Operation to take back if that has recorded its settings, and "" if it has not.
func (p *planner) recordToUndo(r v1alpha1.Rollback) (string, error) {
	switch op := p.TakenBack; {
	case r.Operation == "":
		return "", nil
	case op == nil:
		return "", hint.Errorf("there is no Operation %s", r.Operation).Fix("'bootlet operation list' shows them")
	case op.Spec.Upgrade == nil || op.Spec.DryRun:
		return "", hint.Errorf("the Operation %s cannot be taken back", op.Name).
			Fix("only an upgrade, a change of settings and a new bootlet can")
	case p.Settings.wasChangedBy(string(op.UID)) && !hasPendingRecord(op.Status):
		return string(op.UID), nil
	case op.Status.Phase == v1alpha1.Succeeded:
		return "", hint.Errorf("the cluster's settings are not, or no longer, those that Operation %s has set", op.Name).
			Fix("change them with 'bootlet upgrade', or the kubelets alone with 'bootlet kubelet rollback'")
	case p.LastUpgrade != "" && p.LastUpgrade != op.Name:
		return "", hint.Errorf("the Operation %s has continued from where %s ended", p.LastUpgrade, op.Name).Fix("take back that one")
	}
	return "", nil
}

func hasStep(s v1alpha1.Status, action v1alpha1.Action) bool {
	return slices.ContainsFunc(s.Steps, func(step v1alpha1.Step) bool { return step.Action == action })
}

// hasPendingRecord reports whether an upgrade has yet to record its last version. It may have recorded one on the way.
func hasPendingRecord(s v1alpha1.Status) bool {
	return slices.ContainsFunc(s.Steps, func(step v1alpha1.Step) bool {
		return step.Action == v1alpha1.Record && step.State == v1alpha1.StatePending
	})
}

// checkWayBack refuses a rollback once something may depend on the newer minor of Kubernetes or etcd.
func (p *planner) checkWayBack(goal config.Cluster) error {
	err := p.Settings.CheckWayBack(goal)
	for _, server := range p.APIServers {
		if err == nil && upgrade.IsLaterMinor(server, goal.KubernetesVersion) {
			err = fmt.Errorf("an API server runs as %s", server)
		}
	}
	// A step that has just begun may not have stored its settings yet.
	if op := p.TakenBack; err == nil && op != nil && !op.Status.Phase.Ended() {
		if i := op.Status.CurrentStep(); i < len(op.Status.Steps) && op.Status.Steps[i].Irreversible &&
			op.Status.Steps[i].State == v1alpha1.StateRunning {
			err = fmt.Errorf("step %d of Operation %s has begun", i+1, op.Name)
		}
	}
	if err != nil {
		return hint.Errorf("there is no way back: %w", err).Fix("finish the upgrade, or recover from the backup that it has saved")
	}
	return nil
}

// addFirstHalfRollback appends the steps that return the control plane to its old programs, with the API server last.
// No step needs a particular node, so the way back stays open while one is away.
func (p *planner) addFirstHalfRollback(goal config.Cluster) {
	version := goal.KubernetesVersion
	for _, name := range slices.Backward(names.ControlPlane()) {
		object := v1alpha1.Object{Kind: "DaemonSet", Namespace: names.Namespace, Name: name}
		p.addStep(v1alpha1.Step{Name: "Roll " + name + " back to " + version, Action: v1alpha1.Roll, Version: version, Object: &object})
	}
	p.addStep(v1alpha1.Step{Name: "Record the settings of " + version, Action: v1alpha1.Record, Version: version})
}

// planBootletRollback plans a trial of the previous bootlet on each node that runs a build of that Operation, workers first.
func (p *planner) planBootletRollback(op *v1alpha1.Operation) error {
	p.Task = "Roll back bootlet"
	// The node's report would not show the outcome of a trial that is under way.
	if op.Status.Phase == v1alpha1.Running {
		return hint.Errorf("the Operation %s is running", op.Name).Fix("first stop it with 'bootlet operation pause'")
	}
	byName := map[string]Node{}
	for _, n := range p.Nodes {
		byName[n.Name] = n
	}
	for _, name := range slices.Concat(p.workers, p.controlPlane) {
		n := byName[name]
		if slices.ContainsFunc(op.Spec.Bootlet.Builds, func(build v1alpha1.Binary) bool { return build.SHA256 == n.Bootlet.To }) {
			build := v1alpha1.Binary{Arch: n.Arch, SHA256: n.Bootlet.From}
			p.addStep(v1alpha1.Step{Name: "Try the previous bootlet on " + name, Action: v1alpha1.TryBootlet, Build: &build}, name)
		}
	}
	if len(p.Steps) > 0 {
		p.addRestart("DaemonSet", names.Controller)
	}
	return nil
}
