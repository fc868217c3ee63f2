package recovery

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
)

// answers are the states of this host's member, which is alone, and of the others from 192.0.2.1 on.
func answers(own etcd.State, others ...etcd.State) edit {
	result := func(state etcd.State) etcd.ProbeResult {
		return map[etcd.State]etcd.ProbeResult{
			etcd.Unknown: {Err: errors.New("no answer")}, etcd.HasQuorum: {State: state, Members: 1},
			etcd.NoQuorum: {State: state}, etcd.Unreachable: {State: state},
		}[state]
	}
	var servers []probedServer
	for i, state := range others {
		servers = append(servers, probedServer{fmt.Sprint("192.0.2.", i+1), result(state)})
	}
	return func(f *hostState) { f.setServers(result(own), servers) }
}

func stoodDown(f *hostState) { f.StandDown = &nodestate.StandDown{RecoveredServer: "192.0.2.1"} }

func TestEtcdIsReplacedOnlyIfEveryOtherServerIsGoneOrHasNoQuorum(t *testing.T) {
	states := []etcd.State{etcd.Unknown, etcd.Unreachable, etcd.NoQuorum, etcd.HasQuorum}
	for _, kind := range [][]edit{{quorumLost}, {withBackup}, {blank, withBackup}, {quorumLost, after(journal{Etcd: fromSurvivor})}} {
		for i := range 4 * 4 * 4 {
			own, others := states[i/16], []etcd.State{states[i/4%4], states[i%4]}
			want := ""
			if at := slices.Index(others, etcd.HasQuorum); at >= 0 {
				want = fmt.Sprint("has a quorum at 192.0.2.", at+1)
			} else if at := slices.Index(others, etcd.Unknown); at >= 0 {
				want = fmt.Sprint("--assume-gone 192.0.2.", at+1)
			}
			found := survivor(append(kind, answers(own, others...))...)
			if _, err := decide(found, "new"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: want %q, got %v", found, want, err)
			}
		}
	}
}

func TestOtherServersStopNoRecoveryThatKeepsEtcdsData(t *testing.T) {
	for name, found := range map[string]hostState{
		"one cannot be asked": survivor(answers(etcd.Unreachable, etcd.Unknown)),
		"they have a quorum":  survivor(answers(etcd.NoQuorum, etcd.HasQuorum, etcd.HasQuorum)),
		"the old cluster is back after the restore": survivor(quorumLost, after(journal{Etcd: fromSurvivor, EtcdReplaced: true}),
			answers(etcd.Unreachable, etcd.HasQuorum, etcd.HasQuorum)),
	} {
		if got, err := decide(found, "new"); err != nil || got.replacesEtcd() {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestANodeThatHasStoodDownRunsAgainOnlyAsANewRecovery(t *testing.T) {
	if _, err := decide(survivor(stoodDown), "new"); err == nil || !strings.Contains(err.Error(), "bootlet reset") {
		t.Errorf("its old member starts again: %v", err)
	}
	unverified := after(journal{Etcd: fromSurvivor, EtcdReplaced: true})
	if got, err := decide(survivor(stoodDown, quorumLost, unverified), "new"); err != nil || got.ID != "new" || !got.replacesEtcd() {
		t.Errorf("journal %+v, %v", got, err)
	}
}

func TestAnAPIServerShowsANodeWhoseEtcdIsOutOfReach(t *testing.T) {
	for name, c := range map[string]struct {
		health apihealth.Health
		reason error
		want   etcd.State
	}{
		"it is ready":         {apihealth.Ready, nil, etcd.Unknown},
		"it is of another CA": {apihealth.NotReady, &tls.CertificateVerificationError{Err: errors.New("unknown")}, etcd.Unknown},
		"it has no etcd":      {apihealth.NotReady, errors.New("/readyz answers 500"), etcd.Unreachable},
		"there is none":       {apihealth.Unreachable, errors.New("refused"), etcd.Unreachable},
	} {
		if got := withAPIServer(etcd.ProbeResult{State: etcd.Unreachable}, c.health, c.reason); got.State != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestEachOtherServerIsAskedOnce(t *testing.T) {
	got := otherServers([]string{"192.0.2.2", "", "2001:DB8::1", "192.0.2.1", "192.0.2.2"}, []netip.Addr{netip.MustParseAddr("192.0.2.1")})
	if !slices.Equal(got, []string{"192.0.2.2", "2001:db8::1"}) {
		t.Error(got)
	}
}
