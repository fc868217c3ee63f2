package status

// ProblemKind says what a Problem is about. Callers choose problems by it, since their text may change.
type ProblemKind int

// The kinds of problem.
const (
	// ComponentUnhealthy is about the API, or one of bootlet's DaemonSets.
	ComponentUnhealthy ProblemKind = iota + 1
	// NodeNotReady is about a Node's Ready condition.
	NodeNotReady
	// NodeUnhealthy is about a node's agent, address, certificates, kubelet or checkpoints.
	NodeUnhealthy
)

// Problem is one reason why a cluster is not healthy. In JSON it is its message alone.
type Problem struct {
	Kind ProblemKind
	// Node is the name of the affected node. It is empty for ComponentUnhealthy.
	Node    string
	Message string
}

// MarshalText returns the message.
func (p Problem) MarshalText() ([]byte, error) { return []byte(p.Message), nil }

// UnmarshalText reads a message, which does not tell the kind.
func (p *Problem) UnmarshalText(text []byte) error {
	*p = Problem{Message: string(text)}
	return nil
}

// Messages returns each problem's message.
func Messages(problems []Problem) []string {
	var messages []string
	for _, problem := range problems {
		messages = append(messages, problem.Message)
	}
	return messages
}
