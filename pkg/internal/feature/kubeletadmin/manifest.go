package kubeletadmin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// Manifest is the DaemonSet that an Upgrade would write, in a form that can be committed to a repository.
type Manifest struct {
	set       *appsv1.DaemonSet
	checksums map[string]string
	drains    []drain.Plan
}

// PlanUpgrade runs all of Upgrade's checks, and returns the DaemonSet that Upgrade would write. It changes nothing.
func (a Admin) PlanUpgrade(ctx context.Context, u Upgrade) (Manifest, error) {
	p, err := a.checkUpgrade(ctx, u)
	if err != nil {
		return Manifest{}, err
	}
	// The annotations are left out, because kubectl stores a whole copy of the object in one.
	meta := metav1.ObjectMeta{Name: p.set.Name, Namespace: names.Namespace, Labels: p.set.Labels}
	set := &appsv1.DaemonSet{ObjectMeta: meta, Spec: p.set.Spec}
	p.applyTo(set)
	for _, left := range dropSecrets(&set.Spec.Template.Spec) {
		a.logf("! the variable %s is left out of the manifest, since it may hold a secret", left)
	}
	if len(u.settings()) > 0 || a.Allow != (drain.Allow{}) {
		a.logf("! the drain settings are not in the manifest: they belong in ConfigMap %s", names.RolloutConfigMap)
	}
	return Manifest{set: set, checksums: p.Checksums, drains: p.drains}, nil
}

// dropSecrets removes the environment variables that may hold a credential or a release URL, and returns their names.
func dropSecrets(spec *corev1.PodSpec) (dropped []string) {
	secretName := regexp.MustCompile(`(?i)RELEASE_URL|TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY$`)
	secretValue := regexp.MustCompile(`://\S*[@?]|:\S*@`)
	for _, container := range append(kubeobject.Pointers(spec.InitContainers), kubeobject.Pointers(spec.Containers)...) {
		container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool {
			secret := v.Value != "" && (secretName.MatchString(v.Name) || secretValue.MatchString(v.Value))
			if secret {
				dropped = append(dropped, v.Name)
			}
			return secret
		})
	}
	return dropped
}

// MarshalJSON writes the DaemonSet without its status.
func (m Manifest) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Spec     appsv1.DaemonSetSpec `json:"spec"`
	}{metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, m.set.ObjectMeta, m.set.Spec})
}

// Drains describes the drains that applying the manifest would cause. It returns "" if there are none.
func (m Manifest) Drains() string { return describeDrains("the rollout would:", m.drains) }

// WriteText prints the version and checksums that would be pinned, and the drains.
func (m Manifest) WriteText(out io.Writer) error {
	text := fmt.Sprintf("DaemonSet %s would want kubelet %s\n", m.set.Name, rollout.VersionOf(m.set))
	for _, arch := range slices.Sorted(maps.Keys(m.checksums)) {
		text += fmt.Sprintf("  %s  %s\n", arch, m.checksums[arch])
	}
	_, err := io.WriteString(out, text+m.Drains()+"nothing was changed; -o yaml prints the manifest\n")
	return err
}
