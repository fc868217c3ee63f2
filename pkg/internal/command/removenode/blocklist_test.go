package removenode

import (
	"errors"
	"slices"
	"testing"

	"k8s.io/client-go/kubernetes/fake"
)

func TestAllowRegistrationRemovesOneName(t *testing.T) {
	ctx, client := t.Context(), fake.NewClientset()
	err := errors.Join(AllowRegistration(ctx, client, "a"), BlockRegistration(ctx, client, "a"),
		BlockRegistration(ctx, client, "b"), AllowRegistration(ctx, client, "a"))
	_, blocked, readErr := readPolicy(ctx, client)
	if err := errors.Join(err, readErr); err != nil || !slices.Equal(blocked, []string{"b"}) {
		t.Errorf("blocked: %q, %v", blocked, err)
	}
}
