package apiproxy

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// ownAddressesEvery is rare because a node has an interface for each pod.
const ownAddressesEvery = time.Minute

// source reads the choice of servers from this host.
type source struct {
	file    statefile.File[nodestate.Servers]
	own     []netip.Addr
	ownRead time.Time
}

func (s *source) read() (choice, error) {
	servers, err := s.file.Read()
	if err != nil {
		return choice{}, err
	}
	if servers.Local && time.Since(s.ownRead) > ownAddressesEvery {
		s.readOwnAddresses()
	}
	c, err := choiceOf(servers, s.own)
	if err != nil {
		return choice{}, fmt.Errorf("%s: %w", s.file.Name, err)
	}
	return c, nil
}

func (s *source) readOwnAddresses() {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return // at worst the local server is listed twice
	}
	s.own, s.ownRead = nil, time.Now()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			s.own = append(s.own, prefix.Addr())
		}
	}
}

// probeTLS goes without a client certificate that cannot be used: the API server would
// answer that with 401, and so hide whether it is ready.
func probeTLS(caFile, clientFile string, now time.Time) (*tls.Config, error) {
	roots, err := certutil.NewPool(caFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots, ServerName: "kubernetes"}
	both, _ := os.ReadFile(clientFile)
	if client, err := tls.X509KeyPair(both, both); err == nil && pki.CheckTime(client.Leaf, now) == nil {
		config.Certificates = []tls.Certificate{client}
	}
	return config, nil
}
