package config

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

const year = 365 * 24 * time.Hour

// Default fills in the unset fields, and normalizes the others. A second call changes nothing.
func (c *Cluster) Default(host Host) {
	setDefault(&c.APIVersion, APIVersion)
	setDefault(&c.Kind, Kind)
	c.Complete = false // it describes a file, and is no setting
	c.Etcd.Version = versions.TrimV(c.Etcd.Version)
	setDefault(&c.Name, "bootlet")
	setDefault(&c.Admission, AdmitAutomatic)
	c.KubernetesVersion = cmp.Or(versions.TrimV(c.KubernetesVersion), versions.DefaultVersion())
	c.Endpoint = withAPIPort(c.Endpoint)
	c.ImageRepository = cmp.Or(strings.TrimRight(c.ImageRepository, "/"), versions.DefaultImageRepository)
	c.ReleaseURL = cmp.Or(strings.TrimRight(c.ReleaseURL, "/"), versions.DefaultReleaseURL)
	c.CNIReleaseURL = cmp.Or(strings.TrimRight(c.CNIReleaseURL, "/"), versions.DefaultCNIReleaseURL)

	c.ContainerRuntime.normalize()
	c.Addons = slices.Compact(slices.Sorted(slices.Values(c.Addons)))
	if address, err := netip.ParseAddr(c.VirtualIP); err == nil {
		c.VirtualIP = address.Unmap().String()
	}

	setDefault(&c.Node.Name, strings.ToLower(strings.TrimSpace(host.Name)))
	c.Node.RuntimeSocket = strings.TrimPrefix(c.Node.RuntimeSocket, "unix://")
	c.defaultNetwork(host)

	seat := &c.Kubelet.Seat
	setDefault(&seat.TrialPeriod.Duration, 15*time.Second)
	setDefault(&seat.TrialDeadline.Duration, 2*seat.TrialPeriod.Duration)
	setDefault(&seat.HangTimeout.Duration, defaultHangTimeout)
	setDefault(&seat.MaxFailures, 3)
	setDefault(&seat.FailureWindow.Duration, 10*time.Minute)
	setDefault(&c.Certificates.CALifetime.Duration, 10*year)
	setDefault(&c.Certificates.LeafLifetime.Duration, min(year, c.Certificates.CALifetime.Duration))
	setDefault(&c.Agent.MetricsAddress, "127.0.0.1:10270")
	c.Backups = c.Backups.Defaulted()
}

func setDefault[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// defaultNetwork fills in the ranges and the node's addresses. Their IP families are those of a list that the user gave, else the host's.
func (c *Cluster) defaultNetwork(host Host) {
	setDefault(&c.Network.DNSDomain, "cluster.local")
	wanted := []ipFamily{ipv4}
	if !host.IPv4.IsValid() && host.IPv6.IsValid() {
		wanted = []ipFamily{ipv6}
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
			if value := byFamily(f, v4, v6); value != "" {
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

// withAPIPort adds the API's port to a host name or IP address that has none.
func withAPIPort(endpoint string) string {
	bare := strings.Trim(endpoint, "[]")
	if _, err := netip.ParseAddr(bare); err == nil || (endpoint != "" && !strings.Contains(endpoint, ":")) {
		return APIServerAt(bare)
	}
	return endpoint
}

const defaultHangTimeout = 10 * time.Second

// SlowdownFactor returns how many times slower than usual the machine is assumed to be, from 1 to 10:
// the ratio of hangTimeout to its default.
func (s Seat) SlowdownFactor() int {
	const slowest = 10
	return int(min(max(s.HangTimeout.Duration/defaultHangTimeout, 1), slowest))
}

// ScaleDuration lengthens an interval or a timeout for a slow machine, where frequent polling would take CPU from what it waits for.
func (s Seat) ScaleDuration(usual time.Duration) time.Duration {
	return usual * time.Duration(s.SlowdownFactor())
}
