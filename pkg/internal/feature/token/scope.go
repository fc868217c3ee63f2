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
	// maxNodeNameInGroup is the length of the longest node name that fits in a group's name.
	maxNodeNameInGroup = 243
)

// Scope says as which nodes a token may join.
type Scope struct {
	// Nodes are the only names with which the token may join. If it is empty, any unused name is allowed.
	Nodes        []string `json:"nodes,omitempty"`
	ControlPlane bool     `json:"controlPlane"`
}

// ScopeOf returns the scope that a token's groups encode.
func ScopeOf(groups []string) Scope {
	scope := Scope{ControlPlane: slices.Contains(groups, controlPlaneGroup)}
	for _, group := range groups {
		if name, bound := strings.CutPrefix(group, nodeGroupPrefix); bound {
			scope.Nodes = append(scope.Nodes, strings.ReplaceAll(name, ":", "."))
		}
	}
	return scope
}

// Groups returns the groups that encode the scope. A token has them in addition to system:bootstrappers.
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

// NodeGroup returns the group of a token that is limited to one node. Dots become colons, because a group may contain no dot.
func NodeGroup(name string) string { return nodeGroupPrefix + strings.ReplaceAll(name, ".", ":") }

// CheckNodeName returns an error if name is not valid for a Node.
func CheckNodeName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return hint.Errorf("%.260q is not a node's name", name).
			Fix("use at most 253 lower-case letters, digits, hyphens and dots, like worker-1")
	}
	return nil
}
