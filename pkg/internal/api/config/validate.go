package config

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

// Validate checks a defaulted Cluster without looking at any host or file.
// Each line of the error is one problem, and begins with its field.
// Stored settings must pass it in every later release, so a new rule belongs in newInputProblems.
func (c Cluster) Validate() error { return JoinProblems(c.problems().withOrigins(nil)) }

// problems applies the rules that all settings must meet, stored or new.
func (c Cluster) problems() problems {
	var p problems
	c.checkIdentity(&p)
	c.checkSources(&p)
	c.checkProfile(&p)
	c.ContainerRuntime.check(&p)
	c.checkAccess(&p)
	c.checkNetwork(&p)
	c.checkFirewall(&p)
	c.checkVirtualIP(&p)
	c.Node.check(&p)
	c.checkComponents(&p)
	c.checkTimes(&p)
	c.Backups.check(&p)
	if host, ok := splitHostPort(c.Agent.MetricsAddress); !ok || (host != "" && !isHost(host)) {
		p.add("agent.metricsAddress", "%q is not a host and port; write it like 127.0.0.1:10270", c.Agent.MetricsAddress)
	}
	return p
}

// itemPath returns the path of a list's item, such as "extraSANs[2]".
func itemPath(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

const dnsNameRule = "use lower-case letters, digits, \"-\" and \".\", with a letter or digit at each end"

// checkIdentity checks the cluster's name, endpoint, admission policy and extra SANs.
func (c Cluster) checkIdentity(p *problems) {
	if !isDNSName(c.Name) {
		p.add("name", "%q is not a valid name; %s", c.Name, dnsNameRule)
	}
	if host, ok := splitHostPort(c.Endpoint); c.Endpoint != "" && (!ok || !isHost(host)) {
		p.add("endpoint", "not a host and port; write it like api.example.com:6443 or [2001:db8::1]:6443, with no https://")
	}
	if !slices.Contains(Admissions(), c.Admission) {
		p.add("admission", "%q is not a policy; use automatic, manual or pre-registered", c.Admission)
	}
	for i, san := range c.ExtraSANs {
		if !isHost(san) && len(validation.IsWildcardDNS1123Subdomain(strings.ToLower(san))) > 0 {
			p.add(itemPath("extraSANs", i), "%q is neither a DNS name nor an IP address; give one, with no scheme or port", san)
		}
	}
}

// checkSources checks the Kubernetes version, and where images and binaries are downloaded from.
func (c Cluster) checkSources(p *problems) {
	_, err := versions.ForVersion(c.KubernetesVersion)
	p.addAll("kubernetesVersion", err)
	repository := regexp.MustCompile(`^([A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?|\[[0-9a-fA-F:]+\])(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)
	if !repository.MatchString(c.ImageRepository) {
		p.add("imageRepository", "not an image repository; write it like registry.example.com:5000/kubernetes, with no scheme or tag")
	}
	checkURL(p, "releaseURL", c.ReleaseURL, "https", "http")
	checkURL(p, "cniReleaseURL", c.CNIReleaseURL, "https", "http")
}

// checkURL checks that text is a URL with one of schemes and no query. The message leaves out the URL, which may hold a password.
func checkURL(p *problems, field, text string, schemes ...string) {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || !isHost(u.Hostname()) || strings.ContainsAny(text, "?#, ") {
		p.add(field, "not a usable URL; write it like https://host:port/path, with no query, and an IPv6 address in brackets")
	}
}

func (n Node) check(p *problems) {
	if n.Name == "" {
		p.add("node.name", "this host has no name; set one, or pass --node-name")
	} else if !isDNSName(n.Name) {
		p.add("node.name", "%q is not a valid node name; set one, or pass --node-name: %s", n.Name, dnsNameRule)
	}
	if n.RuntimeSocket != "" && (!path.IsAbs(n.RuntimeSocket) || !isOneLine(n.RuntimeSocket)) {
		p.add("node.runtimeSocket", "%q is not an absolute path; write it like /run/containerd/containerd.sock", n.RuntimeSocket)
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		checkLabel(p, "node.labels", key, n.Labels[key])
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	seen := map[corev1.Taint]bool{}
	for i, taint := range n.Taints {
		field := itemPath("node.taints", i)
		checkLabel(p, field, taint.Key, taint.Value)
		if !slices.Contains(effects, taint.Effect) {
			p.add(field, "%q is not an effect; use NoSchedule, PreferNoSchedule or NoExecute", taint.Effect)
		}
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen[identity] {
			p.add(field, "an earlier taint has the same key and effect; keep one of them")
		}
		seen[identity] = true
	}
}

func checkLabel(p *problems, field, key, value string) {
	const rule = "at most 63 letters, digits, \"-\", \"_\" and \".\", with a letter or digit at each end"
	if len(validation.IsQualifiedName(key)) > 0 {
		p.add(field, "%q is not a valid key; use an optional \"domain/\", then %s", key, rule)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		p.add(field, "%q is not a valid value for %q; use %s", value, key, rule)
	}
}

// checkTimes checks the seat's limits and the certificates' lifetimes.
func (c Cluster) checkTimes(p *problems) {
	atLeast := func(field string, value, least time.Duration, why string) {
		if value < least {
			p.add(field, "%s is too short; use at least %s%s", value, least, why)
		}
	}
	seat, certs := c.Kubelet.Seat, c.Certificates
	atLeast("kubelet.seat.trialPeriod", seat.TrialPeriod.Duration, time.Second, "")
	shortestDeadline := seat.TrialPeriod.Duration + time.Second
	atLeast("kubelet.seat.trialDeadline", seat.TrialDeadline.Duration, shortestDeadline, ", which is longer than trialPeriod")
	atLeast("kubelet.seat.hangTimeout", seat.HangTimeout.Duration, time.Second, "")
	atLeast("kubelet.seat.failureWindow", seat.FailureWindow.Duration, time.Second, "")
	if seat.MaxFailures < 1 {
		p.add("kubelet.seat.maxFailures", "%d is too few; use at least 1", seat.MaxFailures)
	}
	atLeast("certificates.leafLifetime", certs.LeafLifetime.Duration, 10*time.Minute, "")
	atLeast("certificates.caLifetime", certs.CALifetime.Duration, certs.LeafLifetime.Duration, ", which is leafLifetime")
}

func isDNSName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// isHost reports whether host is an IP address or a DNS name.
func isHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return (err == nil && address.Zone() == "") || isDNSName(strings.ToLower(host))
}

// splitHostPort returns the host of "host:port", and whether text has that form with a port from 1 to 65535.
func splitHostPort(text string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return "", false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return host, err == nil && number > 0
}
