package config

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

const year = 365 * 24 * time.Hour

// Default fills what is unset, and gives what is set its one spelling. Doing it twice changes nothing.
func (c *Cluster) Default(host Host) {
	fill(&c.APIVersion, APIVersion)
	fill(&c.Kind, Kind)
	fill(&c.Name, "bootlet")
	fill(&c.Admission, AdmitAutomatic)
	c.KubernetesVersion = cmp.Or(versions.TrimV(c.KubernetesVersion), versions.DefaultVersion())
	c.Endpoint = withAPIPort(c.Endpoint)
	c.ImageRepository = cmp.Or(strings.TrimRight(c.ImageRepository, "/"), versions.DefaultImageRepository)
	c.ReleaseURL = cmp.Or(strings.TrimRight(c.ReleaseURL, "/"), versions.DefaultReleaseURL)
	c.CNIReleaseURL = cmp.Or(strings.TrimRight(c.CNIReleaseURL, "/"), versions.DefaultCNIReleaseURL)

	fill(&c.Node.Name, strings.ToLower(strings.TrimSpace(host.Name)))
	c.Node.RuntimeSocket = strings.TrimPrefix(c.Node.RuntimeSocket, "unix://")
	c.defaultNetwork(host)

	seat := &c.Kubelet.Seat
	fill(&seat.TrialPeriod.Duration, 15*time.Second)
	fill(&seat.TrialDeadline.Duration, 2*seat.TrialPeriod.Duration)
	fill(&seat.HangTimeout.Duration, usualHangTimeout)
	fill(&seat.MaxFailures, 3)
	fill(&seat.FailureWindow.Duration, 10*time.Minute)
	fill(&c.Certificates.CALifetime.Duration, 10*year)
	fill(&c.Certificates.LeafLifetime.Duration, min(year, c.Certificates.CALifetime.Duration))
	fill(&c.Agent.MetricsAddress, "127.0.0.1:10270")
	c.Backups = c.Backups.Defaulted()
}

func fill[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// defaultNetwork takes the address families from whichever list the user gave, else from the host.
func (c *Cluster) defaultNetwork(host Host) {
	fill(&c.Network.DNSDomain, "cluster.local")
	wanted := []family{ipv4}
	if !host.IPv4.IsValid() && host.IPv6.IsValid() {
		wanted = []family{ipv6}
	}
	for _, given := range [][]string{c.Node.Addresses, c.Network.PodCIDRs, c.Network.ServiceCIDRs} {
		if len(given) > 0 {
			wanted = familiesOf(given)
		}
	}
	fillList := func(list *[]string, v4, v6 string) {
		if len(*list) > 0 {
			return
		}
		for _, f := range wanted {
			if value := pick(f, v4, v6); value != "" {
				*list = append(*list, value)
			}
		}
	}
	fillList(&c.Network.PodCIDRs, "10.244.0.0/16", "fd00:10:244::/56")
	fillList(&c.Network.ServiceCIDRs, "10.96.0.0/12", "fd00:10:96::/112")
	fillList(&c.Node.Addresses, addressText(host.IPv4), addressText(host.IPv6))

	// The API takes addresses only in their shortest form.
	for i, text := range c.Node.Addresses {
		if address, err := netip.ParseAddr(text); err == nil {
			c.Node.Addresses[i] = address.Unmap().String()
		}
	}
}

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

func withAPIPort(endpoint string) string {
	bare := strings.Trim(endpoint, "[]")
	if _, err := netip.ParseAddr(bare); err == nil || (endpoint != "" && !strings.Contains(endpoint, ":")) {
		return net.JoinHostPort(bare, strconv.Itoa(APIServerPort))
	}
	return endpoint
}

const usualHangTimeout = 10 * time.Second

// Slowness is how many times slower than usual the machine is taken to be: as many as its hangTimeout is longer.
func (s Seat) Slowness() int {
	const slowest = 10
	return int(min(max(s.HangTimeout.Duration/usualHangTimeout, 1), slowest))
}

// Stretch fits an interval or a time limit to the machine. Quick polling would starve what it waits for.
func (s Seat) Stretch(usual time.Duration) time.Duration { return usual * time.Duration(s.Slowness()) }
