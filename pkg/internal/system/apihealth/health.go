package apihealth

// Health is what probes have shown of an API server.
type Health int

const (
	// Unknown is a server that is not probed, or not yet.
	Unknown Health = iota
	Ready
	// NotReady is a server that answers, but not that it is ready.
	NotReady
	// Unreachable is a server that refuses connections or stays silent.
	Unreachable
)

func (h Health) String() string { return [...]string{"Unknown", "Ready", "NotReady", "Unreachable"}[h] }

func (h Health) IsBad() bool { return h == NotReady || h == Unreachable }
