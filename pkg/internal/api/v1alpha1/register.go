package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	Group, Version                        = "bootlet.io", "v1alpha1"
	OperationsResource, NodeStepsResource = "operations", "nodesteps"
)

type List[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// DeepCopyObject makes these API objects.
func (o *Operation) DeepCopyObject() runtime.Object { return clone(o) }

// DeepCopyObject makes these API objects.
func (s *NodeStep) DeepCopyObject() runtime.Object { return clone(s) }

func (l *List[T]) DeepCopyObject() runtime.Object { return clone(l) }

func clone[T any](object *T) *T {
	copied := new(T)
	data, _ := json.Marshal(object) // it is nothing but JSON
	_ = json.Unmarshal(data, copied)
	return copied
}
