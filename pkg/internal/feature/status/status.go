// Package status tells whether a cluster is healthy, from its API and from the node that it runs on.
package status

import (
	"errors"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

// Cluster is what `bootlet status` prints. Scripts read it, so its fields only grow.
type Cluster struct {
	Healthy  bool      `json:"healthy"`
	Problems []Problem `json:"problems"`
	// Warnings are what will be a problem if left alone. They do not count against Healthy.
	Warnings []string `json:"warnings"`
	// ControlPlane begins with the API itself. Where that is down it holds nothing else.
	ControlPlane []Component `json:"controlPlane"`
	Nodes        []Node      `json:"nodes"`

	now time.Time
}

// Component is the API, or one of bootlet's DaemonSets.
type Component struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Message string `json:"message"`
}

// Node is one node's report, with what the API says of it.
type Node struct {
	Name string `json:"name"`
	// Ready is the Node's condition: True, False or Unknown.
	Ready string `json:"ready"`
	report.Node
}

// Err lists the problems, if there are any.
func (c Cluster) Err() error {
	if c.Healthy {
		return nil
	}
	return errors.New(strings.Join(Messages(c.Problems), "\n"))
}
