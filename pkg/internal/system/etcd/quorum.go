package etcd

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// CheckRemoval returns an error if removing a member would break etcd's quorum, or etcd has no quorum to remove it with.
// A learner, or a member that is gone, may always be removed.
func CheckRemoval(members []Member, healthy map[uint64]bool, id uint64) error {
	leaving, found := memberByID(members, id)
	if !found || leaving.Learner {
		return nil
	}
	voters := voters(members)
	var down []string
	for _, m := range voters {
		if !healthy[m.ID] {
			down = append(down, m.String())
		}
	}
	slices.Sort(down)
	downNames := strings.Join(down, ", ")
	up := len(voters) - len(down)
	switch {
	case len(voters) == 1:
		return hint.Errorf("%s is etcd's only voting member, and the cluster's data would go with it", leaving).
			Fix("join another control-plane node first")
	case up < majority(len(voters)):
		return hint.Errorf("etcd has no quorum, so it cannot remove %s: %d of %d voting members are healthy (down: %s)",
			leaving, up, len(voters), downNames).Fix("bring back at least %d of those that are down", majority(len(voters))-up)
	case healthy[id] && up-1 < majority(len(voters)-1):
		return hint.Errorf("removing %s would break etcd's quorum: %d of the remaining %d voting members would be healthy (down: %s)",
			leaving, up-1, len(voters)-1, downNames).Fix("first bring back, or remove, a node that is down")
	}
	return nil
}

// CheckAbsence returns an error if etcd would have no quorum while the named member is down, as it is for a reboot.
func CheckAbsence(members []Member, healthy map[uint64]bool, name string) error {
	voters := voters(members)
	up := 0
	for _, m := range voters {
		if m.Name != name && healthy[m.ID] {
			up++
		}
	}
	if up < majority(len(voters)) {
		return hint.Errorf("etcd would lose its quorum without %s: %d of its %d voting members would be healthy", name, up, len(voters)).
			Fix("bring the others back first")
	}
	return nil
}

func majority(voters int) int { return voters/2 + 1 }

func voters(members []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Learner })
}

func memberByID(members []Member, id uint64) (Member, bool) {
	for _, m := range members {
		if m.ID == id {
			return m, true
		}
	}
	return Member{}, false
}
