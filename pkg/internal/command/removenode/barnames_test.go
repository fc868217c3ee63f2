package removenode

import (
	"errors"
	"slices"
	"testing"

	"k8s.io/client-go/kubernetes/fake"
)

func TestUnbarTakesOutOneName(t *testing.T) {
	ctx, client := t.Context(), fake.NewClientset()
	err := errors.Join(Unbar(ctx, client, "a"), Bar(ctx, client, "a"), Bar(ctx, client, "b"), Unbar(ctx, client, "a"))
	_, barred, readErr := readPolicy(ctx, client)
	if err := errors.Join(err, readErr); err != nil || !slices.Equal(barred, []string{"b"}) {
		t.Errorf("barred: %q, %v", barred, err)
	}
}
