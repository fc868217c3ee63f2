package nodestate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// The variables by which the kubelet DaemonSet names a binary. The checksum's ends in the
// architecture, in upper case.
const (
	VersionEnv      = "KUBELET_VERSION"
	SHA256EnvPrefix = "KUBELET_SHA256_"
)

// Revision is a kubelet binary, its extra flags and its effective config.
type Revision struct {
	Version string          `json:"version"`
	SHA256  string          `json:"sha256"`
	Args    []string        `json:"args,omitempty"`
	Config  json.RawMessage `json:"config"`
}

// ID returns a short hash that identifies the revision.
func (r Revision) ID() string {
	// Marshalling compacts the config, so that its indentation does not change the hash.
	data, _ := json.Marshal(r)
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:6])
}

// SameProgram reports whether the two revisions have the same binary and flags.
func (r Revision) SameProgram(other Revision) bool {
	return r.SHA256 == other.SHA256 && slices.Equal(r.Args, other.Args)
}

// ProvenKubelets lists the last proven revision, then the one before it. The system kubelet runs them.
type ProvenKubelets struct {
	Revisions []Revision `json:"revisions"`
}

// Last returns the last proven revision, if there is one.
func (c ProvenKubelets) Last() (last Revision, found bool) {
	if len(c.Revisions) == 0 {
		return last, false
	}
	return c.Revisions[0], true
}

// IsLast reports whether id is the last proven revision.
func (c ProvenKubelets) IsLast(id string) bool {
	return len(c.Revisions) > 0 && c.Revisions[0].ID() == id
}

// Has reports whether id is one of the proven revisions.
func (c ProvenKubelets) Has(id string) bool {
	return slices.ContainsFunc(c.Revisions, func(proven Revision) bool { return proven.ID() == id })
}

// WithLast returns the list with proven as its last proven revision. Only the one before it is kept.
func (c ProvenKubelets) WithLast(proven Revision) ProvenKubelets {
	if c.IsLast(proven.ID()) {
		return c
	}
	return ProvenKubelets{Revisions: append([]Revision{proven}, c.Revisions[:min(1, len(c.Revisions))]...)}
}

// ProvenKubeletsFile returns the state file that holds the node's ProvenKubelets.
func (n Node) ProvenKubeletsFile() statefile.File[ProvenKubelets] {
	return statefile.File[ProvenKubelets]{Dir: n.StateDirs(), Name: "kubelet.json", Version: 1}
}

// ProvenKubelets reads ProvenKubeletsFile. If that is missing or damaged, nothing counts as proven.
func (n Node) ProvenKubelets() ProvenKubelets {
	proven, _ := n.ProvenKubeletsFile().Read()
	return proven
}

// Without returns the list without the revision id, unless that is the only one.
func (c ProvenKubelets) Without(id string) ProvenKubelets {
	others := slices.DeleteFunc(slices.Clone(c.Revisions), func(proven Revision) bool { return proven.ID() == id })
	if len(others) == 0 {
		return c
	}
	return ProvenKubelets{Revisions: others}
}
