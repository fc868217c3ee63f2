package removenode

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Bar keeps the kubelet of the named node from registering, until its host joins again. It does not wait for that to be in force.
func Bar(ctx context.Context, client kubernetes.Interface, name string) error {
	return (&Plan{facts: facts{name: name}, client: client}).writePolicy(ctx)
}

// Unbar lets the kubelet of the named node register.
func Unbar(ctx context.Context, client kubernetes.Interface, name string) error {
	policy, barred, err := (&Plan{client: client}).readPolicy(ctx)
	if err != nil || !slices.Contains(barred, name) {
		return err
	}
	wanted, err := policyFor(slices.DeleteFunc(barred, func(other string) bool { return other == name }))
	if err != nil {
		return err
	}
	policy.Spec = wanted.Spec
	_, err = client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Update(ctx, policy, metav1.UpdateOptions{})
	return err
}
