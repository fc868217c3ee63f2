package etcd

import "fmt"

// CheckAbsence refuses to let the named member be down for a while, if the others would not be a majority.
func CheckAbsence(members []Member, healthy map[uint64]bool, name string) error {
	voters := voters(members)
	up := 0
	for _, m := range voters {
		if m.Name != name && healthy[m.ID] {
			up++
		}
	}
	if up < majority(len(voters)) {
		return fmt.Errorf("etcd would lose its quorum without %s: %d of its %d voting members would be healthy\nbring the others back first", name, up, len(voters))
	}
	return nil
}
