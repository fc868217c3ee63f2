package recovery

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

type edit = func(*hostState)

// survivor is a control-plane node with its keys and data, whose etcd does not answer.
func survivor(edits ...edit) hostState {
	f := hostState{ControlPlane: true, HasKeys: true, HasData: true}
	for _, edit := range edits {
		edit(&f)
	}
	return f
}

func blank(f *hostState)      { *f = hostState{} }
func worker(f *hostState)     { *f = hostState{Worker: true} }
func withBackup(f *hostState) { f.Backup = "digest" }
func quorumLost(f *hostState) { f.QuorumLost = true }
func external(f *hostState)   { f.ExternalEtcd, f.HasData = true, false }
func noData(f *hostState)     { f.HasData = false }
func leaderless(f *hostState) { f.Quorum = noQuorum }

func quorumOf(members int) edit {
	return func(f *hostState) { f.Quorum, f.Members = hasQuorum, members }
}

func after(earlier journal) edit {
	earlier.ID = "earlier"
	if earlier.Etcd == fromBackup {
		earlier.Backup = cmp.Or(earlier.Backup, "digest")
	}
	return func(f *hostState) { f.Unfinished = earlier }
}

func TestDecideChooses(t *testing.T) {
	for name, c := range map[string]struct {
		found hostState
		id    string
		etcd  etcdSource
	}{
		"etcd is down":                    {survivor(), "new", keepEtcd},
		"etcd is healthy":                 {survivor(quorumOf(3)), "new", keepEtcd},
		"etcd is external":                {survivor(external), "new", keepEtcd},
		"a backup, with an external etcd": {survivor(blank, external, withBackup), "new", keepEtcd},
		"a backup on a blank host":        {survivor(blank, withBackup), "new", fromBackup},
		"a backup over the only member":   {survivor(withBackup, quorumOf(1)), "new", fromBackup},
		"a backup, with no quorum":        {survivor(withBackup, leaderless), "new", fromBackup},
		"a lost quorum":                   {survivor(quorumLost, leaderless), "new", fromSurvivor},
		"a worker needs no journal":       {survivor(worker, func(f *hostState) { f.Repoint = true }), "", keepEtcd},

		"killed before the pivot":         {survivor(after(journal{})), "earlier", keepEtcd},
		"killed after the pivot":          {survivor(after(journal{Pivoted: true})), "new", keepEtcd},
		"killed while the data was moved": {survivor(quorumLost, noData, after(journal{Etcd: fromSurvivor})), "earlier", fromSurvivor},
		"killed once the backup served": {
			survivor(withBackup, quorumOf(1), after(journal{Etcd: fromBackup, EtcdReplaced: true})), "earlier", fromBackup,
		},
		"another backup than the last": {
			survivor(withBackup, after(journal{Etcd: fromBackup, Backup: "other", EtcdReplaced: true})), "new", fromBackup,
		},
		"a backup after a failed survivor": {survivor(withBackup, after(journal{Etcd: fromSurvivor})), "new", fromBackup},
		"the backup has done its part": {
			survivor(after(journal{Etcd: fromBackup, EtcdReplaced: true, FormerNodesDeleted: true})), "new", keepEtcd,
		},
	} {
		if got, err := decide(c.found, "new"); err != nil || got.ID != c.id || got.Etcd != c.etcd || got.Backup != c.found.Backup {
			t.Errorf("%s: got journal %q from %q: %v", name, got.ID, got.Etcd, err)
		}
	}
}

func TestDecideRefuses(t *testing.T) {
	for want, found := range map[string]hostState{
		"kubeadm":                         survivor(withBackup, func(f *hostState) { f.Adopted = true }),
		"another cluster":                 survivor(withBackup, func(f *hostState) { f.OtherCluster = true }),
		"is a worker":                     survivor(worker, quorumLost),
		"--server is for workers":         survivor(func(f *hostState) { f.Repoint = true }),
		"nothing here to recover from":    survivor(blank),
		"keys are missing":                survivor(func(f *hostState) { f.HasKeys = false }),
		"data is missing":                 survivor(quorumLost, noData),
		"etcd is external":                survivor(external, quorumLost),
		"split the cluster":               survivor(quorumLost, quorumOf(2)),
		"recover --quorum-lost":           survivor(leaderless),
		"from the backup was interrupted": survivor(after(journal{Etcd: fromBackup, EtcdReplaced: true})),
	} {
		if _, err := decide(found, "new"); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "\n") {
			t.Errorf("want %q and a fix, got %v", want, err)
		}
	}
}

func TestNoMemberContinuesAloneBesideAQuorum(t *testing.T) {
	for name, found := range map[string]hostState{
		"a backup":                           survivor(withBackup, quorumOf(3)),
		"the others are back since last run": survivor(quorumLost, quorumOf(3), after(journal{Etcd: fromSurvivor})),
	} {
		if got, err := decide(found, "new"); err == nil {
			t.Errorf("%s: etcd is replaced from the %s, while the other two serve", name, got.Etcd)
		}
	}
}

func TestAQuorumThatIsLostAgainIsRestoredAgain(t *testing.T) {
	unverified := journal{Etcd: fromSurvivor, EtcdReplaced: true, FormerNodesDeleted: true, Pivoted: true}
	if got, err := decide(survivor(quorumLost, leaderless, after(unverified)), "new"); err != nil || got.EtcdReplaced {
		t.Errorf("journal %q leaves etcd with no quorum: %v", got.ID, err)
	}
}

func TestEtcdIsReplacedOnlyWhenAskedAndOnlyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	accepted := 0
	for range 2000 {
		f := hostState{
			OtherCluster: oneIn(8), Adopted: oneIn(8), ControlPlane: !oneIn(4), HasKeys: !oneIn(4), HasData: !oneIn(4),
			ExternalEtcd: oneIn(4), Quorum: quorum(random.IntN(3)), Members: 1 + random.IntN(3),
		}
		asked := []etcdSource{keepEtcd, fromBackup, fromSurvivor}[random.IntN(3)]
		f.QuorumLost = asked == fromSurvivor
		if asked == fromBackup {
			withBackup(&f)
		}
		first, err := decide(f, "first")
		if err != nil {
			continue
		}
		accepted++
		if f.ExternalEtcd {
			asked = keepEtcd
		}
		if f.OtherCluster || f.Adopted || first.Etcd != asked || f.Backup == "" && (!f.HasKeys || !f.HasData && !f.ExternalEtcd) {
			t.Fatalf("%+v is recovered from %q", f, first.Etcd)
		}
		// A kill leaves any stage, with the member down or serving alone.
		stage := random.IntN(3)
		first.EtcdReplaced, first.FormerNodesDeleted = stage > 0, stage > 1
		f.Unfinished, f.Quorum, f.Members = first, []quorum{unknownQuorum, hasQuorum}[random.IntN(2)], 1
		if second, err := decide(f, "second"); err != nil || second.ID != first.ID || second.EtcdReplaced != first.EtcdReplaced {
			t.Fatalf("%+v continues as %q: %v", f, second.ID, err)
		}
	}
	if accepted < 500 {
		t.Errorf("only %d were accepted", accepted)
	}
}

func TestEachComponentFallsBackToTheSettingsOnce(t *testing.T) {
	var j journal
	for _, name := range names.ControlPlane() {
		j.Pivoted = true
		if !j.fallBackToSettings(name) || j.Pivoted {
			t.Errorf("%s does not begin again", name)
		}
	}
	for _, name := range append(names.ControlPlane(), "etcd", names.Kubelet, "coredns") {
		j.Pivoted = true
		if j.fallBackToSettings(name) || !j.Pivoted {
			t.Errorf("%s begins again, with no other spec to try", name)
		}
	}
	if !slices.Equal(j.FromSettings, names.ControlPlane()) {
		t.Errorf("from the settings: %q", j.FromSettings)
	}
}
