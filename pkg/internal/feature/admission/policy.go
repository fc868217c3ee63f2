package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// policyKey is the key of the admission policy in its ConfigMap.
const policyKey = "policy"

// ParsePolicy returns the admission policy of that name, ignoring case.
func ParsePolicy(text string) (config.Admission, error) {
	policy := config.Admission(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(config.Admissions(), policy) {
		return "", hint.Errorf("%q is not an admission policy", text).
			Fix("use %s, %s or %s", config.AdmitAutomatic, config.AdmitManual, config.AdmitPreRegistered)
	}
	return policy, nil
}

// PolicyOf returns the policy in configMap. If that is nil or invalid, the policy is manual, so that nobody joins unapproved.
func PolicyOf(configMap *corev1.ConfigMap) config.Admission {
	if configMap != nil {
		if policy, err := ParsePolicy(configMap.Data[policyKey]); err == nil {
			return policy
		}
	}
	return config.AdmitManual
}

// ReadPolicy returns the cluster's current admission policy.
func ReadPolicy(ctx context.Context, client kubernetes.Interface) (config.Admission, error) {
	if _, err := token.SharedSettings(ctx, client); err != nil {
		return "", err
	}
	configMap, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.AdmissionConfigMap, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("cannot read the admission policy: %w", err)
	}
	return PolicyOf(configMap), nil
}

// SetPolicy stores the admission policy. It refuses a cluster that bootlet did not make, whose approver would ignore the policy.
func SetPolicy(ctx context.Context, client kubernetes.Interface, policy config.Admission) error {
	if _, err := token.SharedSettings(ctx, client); err != nil {
		return err
	}
	changes := map[string]*string{policyKey: new(string(policy))}
	if err := kube.PatchOrCreateConfigMap(ctx, client, names.Namespace, names.AdmissionConfigMap, changes); err != nil {
		return fmt.Errorf("cannot set the admission policy: %w", err)
	}
	return nil
}
