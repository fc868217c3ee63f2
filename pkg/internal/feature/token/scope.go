package token

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// A token's scope is in its groups, which the API server copies into each request that it makes.
const (
	controlPlaneGroup = bootstrapapi.BootstrapDefaultGroup + ":bootlet:control-plane"
	nodeGroupPrefix   = bootstrapapi.BootstrapDefaultGroup + ":bootlet:node:"
	// maxBoundName is what the longest group leaves for a name.
	maxBoundName = 243
)

// Scope is what a token was made for.
type Scope struct {
	// Nodes are the only names under which it may join. None means any that is free.
	Nodes        []string `json:"nodes,omitempty"`
	ControlPlane bool     `json:"controlPlane"`
}

// ScopeOf reads the groups of a token's user.
func ScopeOf(groups []string) Scope {
	scope := Scope{ControlPlane: slices.Contains(groups, controlPlaneGroup)}
	for _, group := range groups {
		if name, bound := strings.CutPrefix(group, nodeGroupPrefix); bound {
			scope.Nodes = append(scope.Nodes, strings.ReplaceAll(name, ":", "."))
		}
	}
	return scope
}

// Groups are those that a token has beside system:bootstrappers.
func (s Scope) Groups() []string {
	var groups []string
	if s.ControlPlane {
		groups = append(groups, controlPlaneGroup)
	}
	for _, name := range s.Nodes {
		groups = append(groups, NodeGroup(name))
	}
	return groups
}

// NodeGroup is the group of a token that was made for one node. A group may hold no dot, and a name no colon.
func NodeGroup(name string) string { return nodeGroupPrefix + strings.ReplaceAll(name, ".", ":") }

// CheckNodeName refuses what no Node can be called.
func CheckNodeName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return hint.Errorf("%.260q is not a node's name", name).
			Fix("use at most 253 lower-case letters, digits, hyphens and dots, like worker-1")
	}
	return nil
}
