package operation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	appliedKey    = "cluster.json"
	unfinishedKey = "unfinished.json"
	previousKey   = "previous.json"
	maxUnfinished = 8
)

// Settings is the content of the cluster's settings Secret.
type Settings struct {
	Applied config.Cluster
	// Unfinished are the settings that Operations have begun to apply since, oldest first. Each object may match any of them.
	Unfinished []config.Cluster
	// Previous is set if an Operation has replaced the settings, and has not been rolled back.
	Previous *Replaced
}

// Replaced holds the settings that an Operation has replaced.
type Replaced struct {
	// By is that Operation's UID.
	By       string         `json:"by"`
	Settings config.Cluster `json:"settings"`
}

// SettingsOf decodes the settings Secret. Its error never quotes the content.
func SettingsOf(secret *corev1.Secret) (s Settings, err error) {
	unfinished := secret.Data[unfinishedKey]
	hasApplied := json.Unmarshal(secret.Data[appliedKey], &s.Applied) == nil && s.Applied.Kind != ""
	if !hasApplied || len(unfinished) > 0 && json.Unmarshal(unfinished, &s.Unfinished) != nil {
		return s, hint.Errorf("the Secret %s/%s does not hold the cluster's settings", secret.Namespace, secret.Name).
			Fix("delete it, and run 'bootlet recover' on a control-plane node")
	}
	if json.Unmarshal(secret.Data[previousKey], &s.Previous) != nil {
		s.Previous = nil // only a rollback needs it
	}
	return s, nil
}

// WriteTo replaces the Secret's data with the settings.
func (s Settings) WriteTo(secret *corev1.Secret) error {
	applied, appliedErr := json.Marshal(s.Applied)
	unfinished, unfinishedErr := json.Marshal(s.Unfinished)
	previous, previousErr := json.Marshal(s.Previous)
	secret.Data = map[string][]byte{appliedKey: applied, unfinishedKey: unfinished, previousKey: previous}
	return errors.Join(appliedErr, unfinishedErr, previousErr)
}

// Begin returns the settings with next as the newest unfinished entry. It drops the oldest entries beyond maxUnfinished.
func (s Settings) Begin(next config.Cluster) Settings {
	others := slices.DeleteFunc(slices.Clone(s.Unfinished), func(c config.Cluster) bool { return sameJSON(c, next) })
	s.Unfinished = append(others[max(0, len(others)-maxUnfinished+1):], next)
	return s
}

// Finish returns the settings after the upgrade with that UID has applied the next ones.
func (s Settings) Finish(upgrade string) Settings {
	finished := Settings{Applied: s.Next(), Previous: s.Previous}
	if !s.wasChangedBy(upgrade) && !sameJSON(s.Applied, s.Next()) {
		finished.Previous = &Replaced{By: upgrade, Settings: s.Applied}
	}
	return finished
}

// FinishRollback is Finish for a rollback. undoes is as for Before.
func (s Settings) FinishRollback(undoes string) Settings {
	if s.wasChangedBy(undoes) {
		return Settings{Applied: s.Next()}
	}
	return Settings{Applied: s.Next(), Previous: s.Previous}
}

// Before returns the settings that the Operation with that UID has replaced. For any other UID it returns the applied ones.
func (s Settings) Before(operation string) config.Cluster {
	if s.wasChangedBy(operation) {
		return s.Previous.Settings
	}
	return s.Applied
}

func (s Settings) wasChangedBy(operation string) bool {
	return s.Previous != nil && s.Previous.By == operation
}

// UnfinishedVersion returns a Kubernetes version that parts of the cluster may have in place of the applied one, or "".
func (s Settings) UnfinishedVersion() string {
	for _, c := range slices.Backward(s.Unfinished) {
		if c.KubernetesVersion != s.Applied.KubernetesVersion {
			return c.KubernetesVersion
		}
	}
	return ""
}

// CheckWayBack returns an error if the cluster may have stored data that the programs of goal cannot read.
func (s Settings) CheckWayBack(goal config.Cluster) error {
	for _, base := range s.Bases() {
		if upgrade.IsLaterMinor(base.KubernetesVersion, goal.KubernetesVersion) && !upgrade.IsFirstHalf(base, s.Applied) {
			return fmt.Errorf("the API server may have stored data in the format of %s, which %s cannot read",
				base.KubernetesVersion, goal.KubernetesVersion)
		}
		if from, to := base.EtcdVersion(), goal.EtcdVersion(); goal.Etcd.External == nil && upgrade.IsLaterMinor(from, to) {
			return fmt.Errorf("etcd may have stored data in the format of %s, which %s cannot read", from, to)
		}
	}
	return nil
}

// isOnlyFirstHalf reports whether all that is unfinished is the first half of a minor upgrade.
func (s Settings) isOnlyFirstHalf() bool {
	isFirstHalf := func(c config.Cluster) bool { return upgrade.IsFirstHalf(c, s.Applied) }
	isOther := func(c config.Cluster) bool { return !isFirstHalf(c) && !sameJSON(c, s.Applied) }
	return slices.ContainsFunc(s.Unfinished, isFirstHalf) && !slices.ContainsFunc(s.Unfinished, isOther)
}

// SettingsFor returns the settings that a step of an upgrade or a rollback moves the cluster to. An upgrade must have its Config.
func (s Settings) SettingsFor(job v1alpha1.Job, status v1alpha1.Status, step v1alpha1.Step) (config.Cluster, error) {
	if job.Upgrade == nil {
		return s.Before(status.Undoes), nil
	}
	next, err := SettingsAt(*job.Upgrade, s.Applied, step.Version)
	if err != nil || step.Emulates == "" {
		return next, err
	}
	return upgrade.FirstHalf(s.Applied, next)
}

// Next returns the newest unfinished settings, or else the applied ones.
func (s Settings) Next() config.Cluster {
	if len(s.Unfinished) == 0 {
		return s.Applied
	}
	return s.Unfinished[len(s.Unfinished)-1]
}

// Bases returns all settings that an object may have been rendered from: the unfinished ones, and then the applied ones.
func (s Settings) Bases() []config.Cluster { return append(slices.Clone(s.Unfinished), s.Applied) }

// TargetSettings returns the settings that the cluster has at the end of an upgrade.
func TargetSettings(u v1alpha1.Upgrade, applied config.Cluster) (goal config.Cluster, err error) {
	goal = applied
	if len(u.Config) > 0 {
		if goal, err = upgrade.Reconfigure(applied, u.Config); err != nil {
			return goal, err
		}
	}
	goal.KubernetesVersion = cmp.Or(strings.TrimPrefix(u.Version, "v"), goal.KubernetesVersion)
	return goal, nil
}

// SettingsAt returns the settings at one version of an upgrade's path. New settings apply only at the last, which they were
// written for.
func SettingsAt(u v1alpha1.Upgrade, applied config.Cluster, version string) (config.Cluster, error) {
	goal, err := TargetSettings(u, applied)
	if goal.KubernetesVersion != version {
		goal = applied
		goal.KubernetesVersion = version
	}
	return goal, err
}

func sameJSON[T any](a, b T) bool {
	first, _ := json.Marshal(a) // these came from JSON
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// objectChanges lists the changes of objects from each of the Bases to next.
func (s Settings) objectChanges(next config.Cluster) (all []upgrade.Change, err error) {
	for _, base := range s.Bases() {
		changes, err := upgrade.Changes(base, next)
		if err != nil {
			return nil, err
		}
		all = append(all, changes...)
	}
	return all, nil
}

func objectOf(change upgrade.Change) v1alpha1.Object {
	return v1alpha1.Object{Kind: change.Kind, Namespace: change.Namespace, Name: change.Name}
}

// Merge applies to a live object, as JSON, the changes that the next settings bring. It keeps the user's own edits.
func (s Settings) Merge(object v1alpha1.Object, live []byte, next config.Cluster) ([]byte, error) {
	changes, err := s.objectChanges(next)
	for _, change := range changes {
		if err == nil && objectOf(change) == object {
			live, err = change.Merge(live)
		}
	}
	return live, err
}

// HideFlagValues masks the values of all flags in the lines of upgrade.Diff. A flag's name does not always show that its value
// is a secret.
func HideFlagValues(changes []string) []string {
	value := regexp.MustCompile(`^(\S+\.extraArgs: [+-] [^= ]*)[= ].*`)
	hidden := slices.Clone(changes)
	for i, line := range hidden {
		hidden[i] = value.ReplaceAllString(line, "${1}=***")
	}
	return hidden
}
