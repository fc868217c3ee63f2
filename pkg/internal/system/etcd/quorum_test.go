package etcd

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestCheckAbsenceOfTheFirstMember(t *testing.T) {
	for letters, want := range map[string]string{
		"VVV": "", "vVV": "", "VVVV": "", "VVVVv": "", "LV": "",
		"V": "without m1: 0 of its 1", "VV": "1 of its 2", "VVv": "1 of its 3", "VVL": "1 of its 2", "VVVv": "2 of its 4", "VVVvv": "2 of its 5",
	} {
		members, healthy := roster(letters)
		err := CheckAbsence(members, healthy, "m1")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", letters, err, want)
		}
	}
}

func TestAMemberMayBeAbsentExactlyWhenQuorumHoldsWithItDown(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var letters string
		for range 1 + random.IntN(7) {
			letters += string("VVVvLl"[random.IntN(6)])
		}
		members, healthy := roster(letters)
		i := random.IntN(len(letters))
		down := letters[:i] + strings.ToLower(letters[i:i+1]) + letters[i+1:]
		if err := CheckAbsence(members, healthy, members[i].Name); (err == nil) != (strings.Count(down, "V") > strings.Count(down, "v")) {
			t.Fatalf("%s without %s: %v", letters, members[i], err)
		}
	}
}
