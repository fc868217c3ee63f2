package report

// Kubelet is the state of a node's seat.
type Kubelet struct {
	// Seat is ByPod, BySystem or ByNobody.
	Seat     string `json:"seat"`
	Pod      string `json:"pod,omitempty"`
	Version  string `json:"version,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Serving holds once the kubelet has answered /healthz; Proven, once a pod's is checkpointed.
	Serving bool `json:"serving"`
	Proven  bool `json:"proven"`
	// Reason and Message describe the last change of seat.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// FallbackVersion is what the system kubelet runs; FallbackReady says that its runner is there.
	FallbackVersion string `json:"fallbackVersion,omitempty"`
	FallbackReady   bool   `json:"fallbackReady"`
	// PreviousVersion is what the system kubelet runs if FallbackVersion keeps failing.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// The counts run from boot.
	Fallbacks   int `json:"fallbacks"`
	Quarantines int `json:"quarantines"`
	// Quarantined lists the pods that may not have the seat. Only the agent knows which still exist.
	Quarantined []string `json:"quarantined,omitempty"`
}
