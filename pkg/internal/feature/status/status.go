// Package status tells whether a cluster is healthy, from its API and from the node that it runs on.
package status

import (
	"errors"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

// Cluster is the output of 'bootlet status'. Scripts read it, so fields may be added but not removed.
type Cluster struct {
	Healthy  bool      `json:"healthy"`
	Problems []Problem `json:"problems"`
	// Warnings describe what will become a problem if nobody acts. They do not affect Healthy.
	Warnings []string `json:"warnings"`
	// ControlPlane begins with the API itself. If the API is down, it has no other entry.
	ControlPlane []Component `json:"controlPlane"`
	Nodes        []Node      `json:"nodes"`
	// Checks are the results of the checks of the whole cluster. Each node has its own.
	Checks checks.Results `json:"checks,omitempty"`

	now time.Time
}

// Component is the API, or one of bootlet's DaemonSets.
type Component struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Message string `json:"message"`
}

// Node is one node's report, with its Ready condition from the API.
type Node struct {
	Name string `json:"name"`
	// Ready is the Node's condition: True, False or Unknown.
	Ready string `json:"ready"`
	report.Node
}

// Err returns the problems as one error, or nil if the cluster is healthy.
func (c Cluster) Err() error {
	if c.Healthy {
		return nil
	}
	return errors.New(strings.Join(Messages(c.Problems), "\n"))
}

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
	// CheckFailing is about a check of the cluster, or of one or more nodes.
	CheckFailing
	// BetweenVersions is about an upgrade that has stopped halfway.
	BetweenVersions
)

// Problem is one reason why a cluster is not healthy. In JSON it is its message alone.
type Problem struct {
	Kind ProblemKind
	// Node is the name of the affected node. It is empty unless Kind is about a node.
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
