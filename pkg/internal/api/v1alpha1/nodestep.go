package v1alpha1

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Action is the kind of a step.
type Action string

// The actions that nodes carry out. A node accepts no other, and none of them runs a given command.
const (
	// Check checks the health of etcd.
	Check Action = "Check"
	// Fetch downloads images, kubelets and builds of bootlet.
	Fetch  Action = "Fetch"
	Backup Action = "Backup"
	// Configure applies new settings to the node's certificates and etcd member.
	Configure Action = "Configure"
	// Record stores the cluster's new settings on the node.
	Record Action = "Record"
	// ApplySettings applies new settings to the node's host: its container runtime, its firewall and its pod network.
	ApplySettings Action = "ApplySettings"
	// ApplyAddons adds, updates and removes the optional add-ons.
	ApplyAddons Action = "ApplyAddons"
	// Tidy removes an upgrade's bundles.
	Tidy Action = "Tidy"
	// Renew renews the node's certificates.
	Renew Action = "Renew"
	// NewAuthorities, Trust, Reissue and Drop rotate the CAs: create new ones, trust both, reissue certificates, drop the old.
	NewAuthorities Action = "NewAuthorities"
	Trust          Action = "Trust"
	Reissue        Action = "Reissue"
	Drop           Action = "Drop"
	RebootNode     Action = "Reboot"
	// NewKeys, AcceptKeys, UseKeys and DropKeys rotate the keys of Secrets and tokens: create new ones, read with both,
	// write with the new, drop the old. Before that last step, RewriteSecrets and RenewTokens replace what the old keys made.
	NewKeys        Action = "NewKeys"
	AcceptKeys     Action = "AcceptKeys"
	UseKeys        Action = "UseKeys"
	RewriteSecrets Action = "RewriteSecrets"
	RenewTokens    Action = "RenewTokens"
	DropKeys       Action = "DropKeys"
	// TryBootlet puts a new build of bootlet on trial.
	TryBootlet Action = "TryBootlet"
)

// The actions that the controller carries out itself.
const (
	// Roll updates one Object, and RollKubelets rolls out the kubelets.
	Roll         Action = "Roll"
	RollKubelets Action = "RollKubelets"
	Restart      Action = "Restart"
	// AnnounceCA publishes the new CA beside the old one, and PublishCA publishes it alone.
	AnnounceCA Action = "AnnounceCA"
	PublishCA  Action = "PublishCA"
	// PublishEndpoint writes the cluster's endpoint to cluster-info.
	PublishEndpoint Action = "PublishEndpoint"
	// WaitForClients leaves the programs in pods the time to read their new tokens.
	WaitForClients Action = "WaitForClients"
	// CheckDependents checks that no node still depends on the old CA.
	CheckDependents Action = "CheckDependents"
)

// NodeStep tells the node of the same name what to do next. Every node may read it, and only the controller may write it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Action,type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type NodeStep struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// +required
	Spec NodeStepSpec `json:"spec"`
}

// NodeStepSpec is an action and its arguments. Agents of other releases read it, so fields may only be added.
//
// +kubebuilder:pruning:PreserveUnknownFields
type NodeStepSpec struct {
	// ID is new for each attempt. A node carries each out once.
	// +required
	ID string `json:"id"`
	// +required
	Action Action `json:"action"`
	// Operation is the UID of the Operation that the step belongs to.
	Operation string `json:"operation"`

	Images []string `json:"images,omitempty"`
	// Kubelets are the binaries to fetch. The node looks up a missing checksum.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Kubelets []Binary `json:"kubelets,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Bundles []Binary `json:"bundles,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Builds []Binary `json:"builds,omitempty"`
	// Runtime is the container runtime to fetch, on a node whose runtime is bootlet's.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Runtime *Runtime `json:"runtime,omitempty"`
	Etcd    bool     `json:"etcd,omitempty"`
	// Certificates makes a Record update the certificates and kubeconfigs, since the endpoint has changed.
	Certificates bool `json:"certificates,omitempty"`
	// KeepQuorum makes a Check or a Reboot fail if etcd would lose its quorum without this node.
	KeepQuorum bool   `json:"spare,omitempty"`
	CA         string `json:"ca,omitempty"`
	KeyID      string `json:"keyID,omitempty"`
	// Switched names kube-proxy or CoreDNS, if it is to be added or removed.
	Switched []string `json:"switched,omitempty"`
}

// Runtime holds the settings of a Cluster file that decide which containerd and runc a node gets.
type Runtime struct {
	KubernetesVersion string   `json:"kubernetesVersion"`
	ContainerdVersion string   `json:"containerdVersion,omitempty"`
	RuncVersion       string   `json:"runcVersion,omitempty"`
	Checksums         []string `json:"checksums,omitempty"`
}

// StepResult is the result that a node reports for the NodeStep with this ID.
type StepResult struct {
	ID      string `json:"id"`
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	StepOutputs
}

// StepResultOf returns the result in a Node's step annotation. It is the zero value if that is missing or cannot be read.
func StepResultOf(node *corev1.Node) (answer StepResult) {
	if json.Unmarshal([]byte(node.Annotations[names.StepAnnotation]), &answer) != nil {
		return StepResult{}
	}
	return answer
}
