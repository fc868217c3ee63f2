package operation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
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
	maxUnfinished = 8
)

// Settings is the content of the cluster's settings Secret.
type Settings struct {
	Applied config.Cluster
	// Unfinished are the settings that Operations have begun to apply since, oldest first. Each object may match any of them.
	Unfinished []config.Cluster
}

// SettingsOf decodes the settings Secret. Its error never quotes the content.
func SettingsOf(secret *corev1.Secret) (s Settings, err error) {
	unfinished := secret.Data[unfinishedKey]
	hasApplied := json.Unmarshal(secret.Data[appliedKey], &s.Applied) == nil && s.Applied.Kind != ""
	if !hasApplied || len(unfinished) > 0 && json.Unmarshal(unfinished, &s.Unfinished) != nil {
		return s, hint.Errorf("the Secret %s/%s does not hold the cluster's settings", secret.Namespace, secret.Name).
			Fix("delete it, and run 'bootlet recover' on a control-plane node")
	}
	return s, nil
}

// WriteTo replaces the Secret's data with the settings.
func (s Settings) WriteTo(secret *corev1.Secret) error {
	applied, appliedErr := json.Marshal(s.Applied)
	unfinished, unfinishedErr := json.Marshal(s.Unfinished)
	secret.Data = map[string][]byte{appliedKey: applied, unfinishedKey: unfinished}
	return errors.Join(appliedErr, unfinishedErr)
}

// Begin returns the settings with next as the newest unfinished entry. It drops the oldest entries beyond maxUnfinished.
func (s Settings) Begin(next config.Cluster) Settings {
	others := slices.DeleteFunc(slices.Clone(s.Unfinished), func(c config.Cluster) bool { return sameJSON(c, next) })
	return Settings{s.Applied, append(others[max(0, len(others)-maxUnfinished+1):], next)}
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
