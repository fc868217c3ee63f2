package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The API group, its version and its resources.
const (
	Group, Version                        = "bootlet.io", "v1alpha1"
	OperationsResource, NodeStepsResource = "operations", "nodesteps"
)

// List is a list of Operations or NodeSteps, as the API returns it.
type List[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (o *Operation) DeepCopyObject() runtime.Object { return clone(o) }

// DeepCopyObject implements runtime.Object.
func (s *NodeStep) DeepCopyObject() runtime.Object { return clone(s) }

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object { return clone(l) }

func clone[T any](object *T) *T {
	copied := new(T)
	data, _ := json.Marshal(object) // it is nothing but JSON
	_ = json.Unmarshal(data, copied)
	return copied
}
