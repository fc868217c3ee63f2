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
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// Manifest is the DaemonSet that an Upgrade would write, fit for a repository.
type Manifest struct {
	set       *appsv1.DaemonSet
	checksums map[string]string
	drains    []drain.Plan
}

// PlanUpgrade checks all that Upgrade does, and changes nothing.
func (a Admin) PlanUpgrade(ctx context.Context, u Upgrade) (Manifest, error) {
	p, err := a.prepare(ctx, u)
	if err != nil {
		return Manifest{}, err
	}
	// The live annotations stay behind: kubectl keeps a whole copy of the object among them.
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: p.set.Name, Namespace: names.Namespace, Labels: p.set.Labels}, Spec: p.set.Spec}
	p.edit(set)
	for _, left := range dropSecrets(&set.Spec.Template.Spec) {
		a.log("! the variable %s is left out of the manifest, since it may hold a secret", left)
	}
	if len(u.settings()) > 0 || a.Allow != (drain.Allow{}) {
		a.log("! the drain settings are not in the manifest: they belong in ConfigMap %s", names.RolloutConfigMap)
	}
	return Manifest{set: set, checksums: p.Checksums, drains: p.drains}, nil
}

// dropSecrets removes, and names, the variables that someone has added with a credential or a release URL.
func dropSecrets(spec *corev1.PodSpec) (dropped []string) {
	secretName := regexp.MustCompile(`(?i)RELEASE_URL|TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY$`)
	secretValue := regexp.MustCompile(`://\S*[@?]|:\S*@`)
	for _, container := range append(pointers(spec.InitContainers), pointers(spec.Containers)...) {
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

// MarshalJSON leaves out the status, which a DaemonSet always has.
func (m Manifest) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Spec     appsv1.DaemonSetSpec `json:"spec"`
	}{metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, m.set.ObjectMeta, m.set.Spec})
}

// Drains describes those that applying the manifest would cause. It is empty if there are none.
func (m Manifest) Drains() string { return describeDrains("the rollout would:", m.drains) }

// WriteText says what would be pinned.
func (m Manifest) WriteText(out io.Writer) error {
	text := fmt.Sprintf("DaemonSet %s would want kubelet %s\n", m.set.Name, rollout.VersionOf(m.set))
	for _, arch := range slices.Sorted(maps.Keys(m.checksums)) {
		text += fmt.Sprintf("  %s  %s\n", arch, m.checksums[arch])
	}
	_, err := io.WriteString(out, text+m.Drains()+"nothing was changed; -o yaml prints the manifest\n")
	return err
}
