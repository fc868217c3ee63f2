package v1alpha1

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Action is the kind of a step.
type Action string

// The actions that nodes carry out. There is no other, and none takes a command.
const (
	Check          Action = "Check"
	Fetch          Action = "Fetch"
	Backup         Action = "Backup"
	Configure      Action = "Configure"
	Record         Action = "Record"
	Tidy           Action = "Tidy"
	Renew          Action = "Renew"
	NewAuthorities Action = "NewAuthorities"
	Trust          Action = "Trust"
	Reissue        Action = "Reissue"
	Drop           Action = "Drop"
	RebootNode     Action = "Reboot"
	TryBootlet     Action = "TryBootlet"
)

// The actions that are the controller's alone.
const (
	Roll            Action = "Roll"
	RollKubelets    Action = "RollKubelets"
	Restart         Action = "Restart"
	AnnounceCA      Action = "AnnounceCA"
	PublishCA       Action = "PublishCA"
	CheckDependents Action = "CheckDependents"
)

// NodeStep is what the node of its name is to do now. Every node may read it, and only the controller write it.
type NodeStep struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              NodeStepSpec `json:"spec"`
}

// NodeStepSpec is read by agents of other releases, so it only grows.
type NodeStepSpec struct {
	// ID is new for each attempt. A node carries each out once.
	ID     string `json:"id"`
	Action Action `json:"action"`
	// Operation is the UID of the one that it belongs to.
	Operation string `json:"operation"`

	Images []string `json:"images,omitempty"`
	// Kubelets with no checksum are for the node to look up.
	Kubelets []Binary `json:"kubelets,omitempty"`
	Bundles  []Binary `json:"bundles,omitempty"`
	Builds   []Binary `json:"builds,omitempty"`
	Etcd     bool     `json:"etcd,omitempty"`
	// Spare asks a Check whether etcd can do without this node for a while.
	Spare bool   `json:"spare,omitempty"`
	CA    string `json:"ca,omitempty"`
}

// Answer is a node's word on its Order.
type Answer struct {
	ID      string `json:"id"`
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	Learned
}

// AnswerOf is empty for a Node that has given none.
func AnswerOf(node *corev1.Node) (answer Answer) {
	if json.Unmarshal([]byte(node.Annotations[names.StepAnnotation]), &answer) != nil {
		return Answer{}
	}
	return answer
}
