package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

// ContainerRuntime describes the containerd and runc that bootlet installs on a host that has no container runtime.
type ContainerRuntime struct {
	// Disabled makes a host with no container runtime fail its checks, and leaves the runtime out of bundles.
	Disabled bool `json:"disabled,omitempty"`
	// ContainerdVersion is a full version of containerd 2. The default is [that of the Kubernetes minor](versions.md).
	ContainerdVersion string `json:"containerdVersion,omitempty"`
	// RuncVersion is a full version of runc, with its default from the same table.
	RuncVersion string `json:"runcVersion,omitempty"`
	// ContainerdReleaseURL is the site of `v<version>/containerd-static-<version>-linux-<arch>.tar.gz` and its `.sha256sum`.
	// The default is containerd's own.
	ContainerdReleaseURL string `json:"containerdReleaseURL,omitempty"`
	// RuncReleaseURL is the site of `v<version>/runc.<arch>` and `runc.sha256sum`. The default is runc's own.
	RuncReleaseURL string `json:"runcReleaseURL,omitempty"`
	// Checksums are SHA-256 digests. If any is given, each file that is downloaded from those sites must have one of them.
	Checksums []string `json:"checksums,omitempty"`
}

// Registry says how the runtime that bootlet installs reaches one image registry.
type Registry struct {
	// Name is the registry's host, and port if any, as images name it. A mirror may have an entry of its own.
	Name string `json:"name"`
	// Mirrors are URLs that are tried in order, before the registry itself. `http://` allows plain HTTP.
	Mirrors []string `json:"mirrors,omitempty"`
	// Username is the user as whom every pod's images are pulled from this host.
	Username string `json:"username,omitempty"`
	// Password is that user's password or token.
	Password string `json:"password,omitempty"`
	// CA is the PEM text of authorities to trust for this host, beside the node's own.
	CA string `json:"ca,omitempty"`
}

// Proxy is the HTTP proxy for bootlet's downloads, and for the runtime that bootlet installs.
type Proxy struct {
	// URL is the proxy's URL, which may hold a user and a password. Without it, a node keeps the proxy variables that it was set up with.
	URL string `json:"url,omitempty"`
	// NoProxy are the hosts, domains and ranges to reach directly.
	NoProxy []string `json:"noProxy,omitempty"`
}

// Variables returns the proxy as NAME=value, or nil if there is none.
func (p Proxy) Variables() []string {
	if p.URL == "" {
		return nil
	}
	return []string{"HTTP_PROXY=" + p.URL, "HTTPS_PROXY=" + p.URL, "NO_PROXY=" + strings.Join(p.NoProxy, ",")}
}

// Access holds the settings that every node needs and that may hold passwords. Control-plane nodes hand them to other nodes.
type Access struct {
	// Registries are the mirrors, credentials and authorities of [the runtime that bootlet installs](hosts.md#registries-and-proxies).
	Registries []Registry `json:"registries,omitempty"`
	Proxy      Proxy      `json:"proxy,omitzero"`
}

// HasAccessSettings reports whether there is a registry or a proxy.
func (a Access) HasAccessSettings() bool { return len(a.Registries) > 0 || a.Proxy.URL != "" }

// accessNames returns only the registries' names and the proxy's host. They tell a node that it must ask for the rest.
func (a Access) accessNames() (public Access) {
	for _, r := range a.Registries {
		public.Registries = append(public.Registries, Registry{Name: r.Name})
	}
	public.Proxy.URL = withoutUser(a.Proxy.URL)
	return public
}

// RuntimeVersions names a containerd and a runc, without a leading "v".
type RuntimeVersions struct {
	Containerd string `json:"containerd"`
	Runc       string `json:"runc"`
}

func (v RuntimeVersions) String() string { return "containerd " + v.Containerd + " and runc " + v.Runc }

// Or returns the versions that the cluster names, with those of fallback for the others.
func (r ContainerRuntime) Or(fallback RuntimeVersions) RuntimeVersions {
	return RuntimeVersions{cmp.Or(r.ContainerdVersion, fallback.Containerd), cmp.Or(r.RuncVersion, fallback.Runc)}
}

// RuntimeVersions returns the versions of the runtime that bootlet installs for this cluster.
func (c Cluster) RuntimeVersions() RuntimeVersions {
	release, _ := versions.ForVersion(c.KubernetesVersion) // a valid cluster's version is known
	return c.ContainerRuntime.Or(RuntimeVersions{release.Containerd, release.Runc})
}

// IsFullVersion reports whether text is a version with three numbers, and no leading "v".
func IsFullVersion(text string) bool {
	return regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`).MatchString(text)
}

func (r *ContainerRuntime) normalize() {
	r.ContainerdVersion, r.RuncVersion = versions.TrimV(r.ContainerdVersion), versions.TrimV(r.RuncVersion)
	r.ContainerdReleaseURL, r.RuncReleaseURL = strings.TrimRight(r.ContainerdReleaseURL, "/"), strings.TrimRight(r.RuncReleaseURL, "/")
	for i, sum := range r.Checksums {
		r.Checksums[i] = strings.TrimPrefix(strings.ToLower(sum), "sha256:")
	}
}

func (r ContainerRuntime) check(p *problems) {
	if v := r.ContainerdVersion; v != "" && (!IsFullVersion(v) || !strings.HasPrefix(v, "2.")) {
		p.add("containerRuntime.containerdVersion", "%q is not a full version of containerd 2; give all three numbers, such as 2.3.8", v)
	}
	if v := r.RuncVersion; v != "" && !IsFullVersion(v) {
		p.add("containerRuntime.runcVersion", "%q is not a full version; give all three numbers, such as 1.5.3", v)
	}
	if r.ContainerdReleaseURL != "" {
		checkURL(p, "containerRuntime.containerdReleaseURL", r.ContainerdReleaseURL, "https", "http")
	}
	if r.RuncReleaseURL != "" {
		checkURL(p, "containerRuntime.runcReleaseURL", r.RuncReleaseURL, "https", "http")
	}
	digest := regexp.MustCompile(`^[0-9a-f]{64}$`)
	for i, sum := range r.Checksums {
		if !digest.MatchString(sum) {
			p.add(itemPath("containerRuntime.checksums", i), "not a SHA-256; give the 64 hex digits that sha256sum prints")
		}
	}
}

// checkAccess validates the registries and the proxy. No message shows a URL or a password.
func (a Access) checkAccess(p *problems) {
	const maxRegistries = 100
	if len(a.Registries) > maxRegistries {
		p.add("registries", "there are %d; give at most %d", len(a.Registries), maxRegistries)
		return
	}
	for i, r := range a.Registries {
		field := itemPath("registries", i)
		if slices.ContainsFunc(a.Registries[:i], func(earlier Registry) bool { return earlier.Name == r.Name }) {
			p.add(field+".name", "an earlier entry has the same name; merge the two")
		}
		r.check(p, field)
	}
	if a.Proxy.URL != "" {
		checkURL(p, "proxy.url", a.Proxy.URL, "http", "https", "socks5")
	} else if len(a.Proxy.NoProxy) > 0 {
		p.add("proxy.noProxy", "has no effect without proxy.url; set that, or remove this")
	}
	for i, entry := range a.Proxy.NoProxy {
		if entry == "" || !isOneLine(entry) || strings.ContainsAny(entry, ", ") {
			p.add(itemPath("proxy.noProxy", i), "%q is not one host, domain or range; give each as an item of its own", entry)
		}
	}
}

func (r Registry) check(p *problems, field string) {
	if host, hasPort := splitHostPort(r.Name); !isDNSName(r.Name) && (!hasPort || !isHost(host)) {
		p.add(field+".name", "not a registry's host; write it like docker.io or registry.example.com:5000, with no scheme or path")
	}
	for i, mirror := range r.Mirrors {
		checkURL(p, itemPath(field+".mirrors", i), mirror, "https", "http")
		if u, err := url.Parse(mirror); err == nil && u.User != nil {
			p.add(itemPath(field+".mirrors", i), "holds a user; put that in an entry of registries that has the mirror's host as its name")
		}
	}
	if (r.Username == "") != (r.Password == "") {
		p.add(field, "has only one of username and password; give both")
	} else if !isOneLine(r.Username + r.Password) {
		p.add(field, "the username or password has a line break or a control character; write each on one line")
	}
	if _, err := certutil.ParseCertsPEM([]byte(r.CA)); r.CA != "" && (err != nil || strings.Contains(r.CA, "PRIVATE KEY")) {
		p.add(field+".ca", "not certificates alone; give the text of the PEM file, from its line -----BEGIN CERTIFICATE-----, and no key")
	}
}
