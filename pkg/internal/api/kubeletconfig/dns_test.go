package kubeletconfig

import (
	"reflect"
	"strings"
	"testing"
)

func TestDNS(t *testing.T) {
	const config = `{"clusterDNS":["10.96.0.10"],"clusterDomain":"a.test","resolvConf":""}`
	for name, c := range map[string]struct {
		settings Settings
		want     DNS
	}{
		"nothing is set": {Settings{}, DNS{ResolvConf: "/etc/resolv.conf"}},
		"the config":     {Settings{Config: []byte(config)}, DNS{Servers: []string{"10.96.0.10"}, Domain: "a.test"}},
		"flags win": {
			Settings{Config: []byte(config), Flags: []string{"--cluster-dns=10.0.0.1,10.0.0.2", "--cluster-domain", "b.test", "--resolv-conf=/r"}},
			DNS{Servers: []string{"10.0.0.1", "10.0.0.2"}, Domain: "b.test", ResolvConf: "/r"},
		},
	} {
		if got := c.settings.DNS(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestUpstreamResolvers(t *testing.T) {
	for file, want := range map[string]string{
		"# nameserver 1.1.1.1\nsearch a.test\n":            "",
		"nameserver 10.0.0.1\r\n\tnameserver\tfd00::1 # b": "10.0.0.1 fd00::1",
		"nameserver 10.0.0.1\nnameserver 127.0.0.53\n":     "",
		"nameserver ::1\n":                                 "",
		"nameserver 0.0.0.0\n":                             "",
	} {
		if got := strings.Join(UpstreamResolvers(file), " "); got != want {
			t.Errorf("%q: got %q", file, got)
		}
	}
}
