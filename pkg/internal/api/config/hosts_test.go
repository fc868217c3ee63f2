package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestSettingsForHostsAreChecked(t *testing.T) {
	for want, change := range map[string]func(*Cluster){
		`profile: "strict" is not a profile`:            func(c *Cluster) { c.Profile = "strict" },
		`addons[0]: "dashboard" is not an add-on`:       func(c *Cluster) { c.Addons = []string{"dashboard"} },
		"virtualIP: \"192.0.2.9/24\" is not an address": func(c *Cluster) { c.VirtualIP = "192.0.2.9/24" },
		"virtualIP: the cluster has an endpoint":        func(c *Cluster) { c.VirtualIP, c.Endpoint = "192.0.2.9", "api.example.com:6443" },
		"is the node's own address":                     func(c *Cluster) { c.VirtualIP = c.Node.Addresses[0] },
		"is in the cluster's own range":                 func(c *Cluster) { c.VirtualIP = "10.96.0.5" },
		"no range contains the node's address":          func(c *Cluster) { c.Firewall.AllowFrom = []string{"203.0.113.0/24"} },
		"not a full version of containerd 2":            func(c *Cluster) { c.ContainerRuntime.ContainerdVersion = "1.7.28" },
		`runcVersion: "../1" is not`:                    func(c *Cluster) { c.ContainerRuntime.RuncVersion = "../1" },
		"checksums[0]: not a SHA-256":                   func(c *Cluster) { c.ContainerRuntime.Checksums = []string{"abc"} },
		"registries[0].name: not a registry's host":     func(c *Cluster) { c.Registries = []Registry{{Name: "../etc"}} },
		"registries[1].name: an earlier entry":          func(c *Cluster) { c.Registries = []Registry{{Name: "a.io"}, {Name: "a.io"}} },
		"mirrors[0]: holds a user": func(c *Cluster) {
			c.Registries = []Registry{{Name: "a.io", Mirrors: []string{"https://u:s3cret@b.io"}}}
		},
		"only one of username and password":  func(c *Cluster) { c.Registries = []Registry{{Name: "a.io", Password: "s3cret"}} },
		"registries[0].ca: not certificates": func(c *Cluster) { c.Registries = []Registry{{Name: "a.io", CA: "/etc/ca.crt"}} },
		"proxy.url: not a usable URL":        func(c *Cluster) { c.Proxy.URL = "u:s3cret@proxy:3128" },
		"proxy.noProxy: has no effect":       func(c *Cluster) { c.Proxy.NoProxy = []string{"a.io"} },
	} {
		c := Cluster{Profile: Standard}
		c.Default(testHost())
		change(&c)
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
}

func TestOnlyANewClusterGetsAProfile(t *testing.T) {
	var released Cluster
	released.Default(testHost())
	hardened := released
	hardened.Profile = CIS
	for name, c := range map[string]struct {
		sources Sources
		want    Profile
	}{
		"new":                          {Sources{Stored: &Cluster{}}, Standard},
		"rendered by the last release": {Sources{Stored: &released}, ""},
		"joined or recovered":          {Sources{Base: released}, ""},
		"rendered with another":        {Sources{Stored: &hardened}, CIS},
	} {
		c.sources.Host = testHost()
		if got, err := c.sources.Resolve(); err != nil || got.Profile != c.want {
			t.Errorf("%s: the profile is %q (%v)", name, got.Profile, err)
		}
	}
}

func TestNoPasswordIsSharedOrInADigest(t *testing.T) {
	with := func(password string) Cluster {
		return Cluster{
			ContainerRuntime: ContainerRuntime{RuncReleaseURL: "https://u:" + password + "@a.io"},
			Access:           Access{[]Registry{{Name: "a.io", Username: "u", Password: password}}, Proxy{URL: "http://u:" + password + "@proxy"}},
		}
	}
	c := with("s3cret")
	if shared := c.Shared(); strings.Contains(fmt.Sprint(shared), "s3cret") || !shared.HasAccessSettings() {
		t.Errorf("the shared settings are %+v", shared)
	}
	if c.NodeSettings().Digest() != with("other").NodeSettings().Digest() || c.Registries[0].Password != "s3cret" {
		t.Error("the digest depends on a password, or has changed the cluster")
	}
}
