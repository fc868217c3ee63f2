package recovery

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// probedServer is the state of etcd at the address of another control-plane node.
type probedServer struct {
	Address string
	etcd.ProbeResult
}

// knownServers lists the other control-plane nodes: those that this host knows, and the members in the backup.
func (r *recoverer) knownServers(inBackup []string) ([]string, error) {
	listed := r.Node.Servers()
	known := slices.Concat(listed.Addresses, inBackup)
	// The list may be damaged, or emptied by an interrupted recovery.
	if len(listed.Addresses) == 0 && (r.QuorumLost || r.Backup != "") {
		if database, err := os.Open(r.Node.Path(nodestate.EtcdMemberDir + "/snap/db")); err == nil {
			var members etcd.MemberScanner
			_, _ = io.Copy(&members, database) // a damaged database is a reason to recover
			_ = database.Close()
			known = append(known, members.Addresses...)
		}
	}
	if r.state.StandDown != nil {
		known = append(known, r.state.StandDown.RecoveredServer)
	}
	own, err := linux.Addresses()
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	return otherServers(known, slices.Concat(r.AssumeGone, own)), nil
}

// otherServers returns the known addresses in order, without duplicates, skipped ones, and text that is no IP address.
func otherServers(known []string, skipped []netip.Addr) []string {
	var others []string
	for _, text := range known {
		if address, err := netip.ParseAddr(text); err == nil && !slices.Contains(skipped, address) {
			others = append(others, address.String())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(others)))
}

// probeServers probes this host's etcd member and each of the others separately, since they may be of different clusters by now.
func (r *recoverer) probeServers(ctx context.Context, addresses []string) error {
	keys := []etcd.KeyFiles{
		func(path string) []byte {
			content, _ := os.ReadFile(r.Node.Path(nodestate.PKIDir, path)) // the backup may have what the host has lost
			return content
		},
		func(path string) []byte { return r.contents.Files["pki/"+path] },
	}
	var own etcd.ProbeResult
	others := make([]probedServer, len(addresses))
	var asking sync.WaitGroup
	asking.Go(func() { own = probeEtcd(ctx, "127.0.0.1", keys) })
	for i, address := range addresses {
		asking.Go(func() { others[i] = probedServer{address, probeServer(ctx, address, keys)} })
	}
	asking.Wait()
	r.state.setServers(own, others)
	return context.Cause(ctx)
}

// probeServer probes another node's etcd, and also its API server, which shows a quorum even if a firewall hides etcd.
func probeServer(ctx context.Context, address string, keys []etcd.KeyFiles) etcd.ProbeResult {
	roots := x509.NewCertPool()
	for _, files := range keys {
		roots.AppendCertsFromPEM(files("ca.crt"))
	}
	var health apihealth.Health
	var reason error
	var asking sync.WaitGroup
	asking.Go(func() {
		health, reason = apihealth.Probe(ctx, config.APIServerAt(address), &tls.Config{RootCAs: roots, ServerName: "kubernetes"})
	})
	result := probeEtcd(ctx, address, keys)
	asking.Wait()
	return withAPIServer(result, health, reason)
}

// withAPIServer changes an Unreachable result to Unknown if the API server on that node is ready or cannot be verified.
func withAPIServer(result etcd.ProbeResult, health apihealth.Health, reason error) etcd.ProbeResult {
	switch {
	case result.State != etcd.Unreachable:
	case health == apihealth.Ready:
		return etcd.ProbeResult{Err: errors.New("its API server answers, and its etcd is out of this host's reach on port 2379")}
	case errors.As(reason, new(*tls.CertificateVerificationError)):
		return etcd.ProbeResult{Err: fmt.Errorf("an API server runs there: %w", reason)}
	}
	return result
}

// probeEtcd probes one member, and repeats that for up to queryTimeout while the result may be due to an election.
func probeEtcd(ctx context.Context, address string, keys []etcd.KeyFiles) etcd.ProbeResult {
	// The time limit is not the context's, since a probe that is cut short would give a wrong state.
	began := time.Now()
	for {
		result := etcd.Probe(ctx, address, keys...)
		certain := result.State == etcd.HasQuorum || result.State == etcd.Unreachable
		if certain || time.Since(began) >= queryTimeout || wait.Sleep(ctx, poll) != nil {
			return result
		}
	}
}

// checkAgain repeats the checks that keep a cluster from splitting, since the user may have taken long to confirm the plan.
func (r *recoverer) checkAgain(ctx context.Context) error {
	if r.state.Worker {
		return nil
	}
	r.state.Unfinished, _ = journalFile(r.Node).Read() // there is none with no recovery under way
	r.state.StandDown = r.Node.StandDown()
	if r.journal.replacesEtcd() {
		if err := r.probeServers(ctx, r.otherServers); err != nil {
			return err
		}
	}
	again, err := decide(r.state, r.journal.ID)
	if err == nil && (again.ID != r.journal.ID || again.EtcdReplaced != r.journal.EtcdReplaced || again.Pivoted != r.journal.Pivoted) {
		err = hint.Errorf("another recovery has run on this host since the plan was made").Fix("run the command again")
	}
	return err
}
