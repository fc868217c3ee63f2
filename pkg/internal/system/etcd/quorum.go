package etcd

import (
	"fmt"
	"slices"
	"strings"
)

// CheckRemoval refuses to remove a member that etcd cannot do without. A learner, or a member that is gone, passes.
func CheckRemoval(members []Member, healthy map[uint64]bool, id uint64) error {
	leaving, found := find(members, id)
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
	up, who := len(voters)-len(down), strings.Join(down, ", ")
	switch {
	case len(voters) == 1:
		return fmt.Errorf("%s is etcd's only voting member, and the cluster's data would go with it\n"+
			"join another control-plane node first", leaving)
	case up < majority(len(voters)):
		return fmt.Errorf("etcd has no quorum, so it cannot remove %s: %d of %d voting members are healthy (down: %s)\n"+
			"bring back at least %d of those that are down", leaving, up, len(voters), who, majority(len(voters))-up)
	case healthy[id] && up-1 < majority(len(voters)-1):
		return fmt.Errorf("removing %s would break etcd's quorum: %d of the remaining %d voting members would be healthy (down: %s)\n"+
			"first bring back, or remove, a node that is down", leaving, up-1, len(voters)-1, who)
	}
	return nil
}

func majority(voters int) int { return voters/2 + 1 }

func voters(members []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Learner })
}

func find(members []Member, id uint64) (Member, bool) {
	for _, m := range members {
		if m.ID == id {
			return m, true
		}
	}
	return Member{}, false
}
