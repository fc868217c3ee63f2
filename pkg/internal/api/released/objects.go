package released

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Objects returns a list of API objects, as kubectl printed it. It fails the test if there are none.
func Objects[T any](t *testing.T, list string) []*T {
	t.Helper()
	var printed struct{ Items []*T }
	must(t, json.Unmarshal(File(t, "objects/"+list+".json"), &printed))
	if len(printed.Items) == 0 {
		t.Fatalf("the list %s is empty", list)
	}
	return printed.Items
}

// Object returns one of Objects by its name.
func Object[T any, P interface {
	*T
	metav1.Object
}](t *testing.T, list, name string) *T {
	t.Helper()
	for _, object := range Objects[T](t, list) {
		if P(object).GetName() == name {
			return object
		}
	}
	t.Fatalf("the list %s has no %s", list, name)
	return nil
}
