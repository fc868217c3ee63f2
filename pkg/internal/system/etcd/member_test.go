package etcd

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func member(id uint64, name, address string) Member {
	return Member{ID: id, Name: name, PeerURLs: []string{peerURL(address)}}
}

func TestAtComparesAddressesNotText(t *testing.T) {
	m := Member{PeerURLs: []string{"https://etcd.example:2380", "https://10.0.0.11:2380", "https://[fd00::a]:2380"}}
	for address, want := range map[string]bool{
		"10.0.0.11": true, "::ffff:10.0.0.11": true, "FD00:0::A": true, "10.0.0.1": false, "etcd.example": false, "": false,
	} {
		if m.HasAddress(address) != want {
			t.Errorf("At(%q) is not %t", address, want)
		}
	}
}

func TestInitialClusterGivesEachMemberANameOfItsOwn(t *testing.T) {
	members := []Member{member(1, "a", "fd00::1"), member(2, "", "fd00::2"), member(3, "new", "fd00::3"), member(4, "", "fd00::4")}
	const want = "a=https://[fd00::1]:2380,member-2=https://[fd00::2]:2380,member-3=https://[fd00::3]:2380,new=https://[fd00::4]:2380"
	if got := InitialCluster(members, "new", "fd00:0::4"); got != want {
		t.Error(got)
	}
}

// roster reads one letter per member: v votes, l learns, and a capital is healthy.
func roster(letters string) ([]Member, map[uint64]bool) {
	var members []Member
	healthy := map[uint64]bool{}
	for i, letter := range letters {
		id := uint64(i + 1)
		members = append(members, Member{ID: id, Name: fmt.Sprint("m", id), Learner: letter == 'l' || letter == 'L'})
		healthy[id] = letter < 'a'
	}
	return members, healthy
}

func TestCheckRemovalOfTheFirstMember(t *testing.T) {
	for letters, want := range map[string]string{
		"": "", "VV": "", "VVV": "", "vVV": "", "VVVv": "", "VVVVv": "", "Lvv": "", "lV": "",
		"V": "only voting member", "VL": "only voting member",
		"vV": "no quorum, so it cannot remove m1: 1 of 2", "Vvv": "(down: m2, m3)\nbring back at least 1",
		"VVv": "1 of the remaining 2 voting members would be healthy (down: m3)", "VVvL": "would break", "VVVvv": "would break",
	} {
		members, healthy := roster(letters)
		err := CheckRemoval(members, healthy, 1)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", letters, err, want)
		}
	}
}

func TestAVoterMayGoExactlyWhenQuorumHoldsBeforeAndAfter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	quorate := func(letters string) bool { return strings.Count(letters, "V") > strings.Count(letters, "v") }
	for range 2000 {
		letters := string("Vv"[random.IntN(2)])
		for range random.IntN(7) {
			letters += string("VVvLl"[random.IntN(5)])
		}
		members, healthy := roster(letters)
		if err := CheckRemoval(members, healthy, 1); (err == nil) != (quorate(letters) && quorate(letters[1:])) {
			t.Fatalf("%s: %v", letters, err)
		}
	}
}
