package config

import (
	"encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const header = "apiVersion: bootlet.io/v1alpha1\nkind: Cluster\n"

func testHost() Host { return Host{Name: "Node-1", IPv4: netip.MustParseAddr("192.0.2.10")} }

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustResolve(t *testing.T, sources Sources) Cluster {
	t.Helper()
	c, err := sources.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expectProblems checks that each line of the error, without the file's directory, begins as wanted.
func expectProblems(t *testing.T, sources Sources, want ...string) {
	t.Helper()
	_, err := sources.Resolve()
	if err == nil {
		t.Fatalf("accepted; want %q", want)
	}
	got := strings.ReplaceAll(err.Error(), filepath.Dir(sources.File)+"/", "")
	if !slices.EqualFunc(strings.Split(got, "\n"), want, strings.HasPrefix) {
		t.Errorf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

func TestEveryProblemIsReportedAtOnceWithItsLine(t *testing.T) {
	path := save(t, header+`kubernetesVersion: 1.34
network:
  podCIDR: 10.0.0.0/16
  serviceCIDRs:
    - 10.96.0.0/33
node:
  addresses: [10]
kubelet:
  config:
    maxPod: 5
    staticPodURL: http://example.com
`)
	expectProblems(t, Sources{Host: testHost(), File: path},
		"c.yaml:3: kubernetesVersion: expected a full version",
		"c.yaml:5: network.podCIDR: unknown field; write podCIDRs",
		"c.yaml:9: node.addresses[0]: expected text",
		`c.yaml:7: network.serviceCIDRs[0]: "10.96.0.0/33" is not a range`,
		"c.yaml:12: kubelet.config.maxPod: unknown field; write maxPods",
		"c.yaml:13: kubelet.config.staticPodURL: this would open")
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "c.yaml:5: network.podCIDR: unknown field") {
		t.Errorf("Load gives %v", err)
	}
}

func TestWrongFilesAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"empty":           {"", "c.yaml: it is empty"},
		"no type":         {"name: a\n", "c.yaml:1: not a Cluster file"},
		"another tool's":  {"apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nnetworking: {}\n", "c.yaml:1: not a Cluster file"},
		"prose":           {"hello\n", "c.yaml:1: not a Cluster file"},
		"two clusters":    {header + "---\n" + header, "c.yaml:4: a second document"},
		"tabs":            {header + "node:\n\tname: a\n", "c.yaml:4: not valid YAML: it is indented with a tab"},
		"Markdown fence":  {"```yaml\n" + header + "```\n", "c.yaml:1: not valid YAML: this line is a Markdown fence"},
		"no-break space":  {strings.ReplaceAll(header, " ", "\u00a0") + "node:\n", "c.yaml:2: not valid YAML: it has a no-break space"},
		"no-break indent": {header + "node:\n\u00a0name: a\n", "c.yaml:4: \u00a0name: it has a no-break space"},
		"a quoted number": {header + "kubelet: {config: {maxPods: '200'}}", "c.yaml:3: kubelet.config.maxPods: expected a whole number"},
		"a star":          {header + "name: *word", "c.yaml:1: not valid YAML: a value begins with * but"},
		"past the limit":  {header + strings.Repeat("#", MaxSize-len(header)+1), "c.yaml is larger than the limit of 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) { expectProblems(t, Sources{Host: testHost(), File: save(t, c.text)}, c.want) })
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameCluster(t *testing.T) {
	const clean = header + "name: prod\nnode:\n  labels:\n    role: \"\"\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	powerShell, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
	want := mustResolve(t, Sources{Host: testHost(), File: save(t, clean)})
	for name, text := range map[string]string{
		"CRLF":              crlf,
		"byte order mark":   "\ufeff" + clean,
		"UTF-16":            string(powerShell),
		"document markers":  "# top\n--- # here\n" + clean + "...\n---\n# end",
		"no last line end":  strings.TrimSpace(clean),
		"label of no value": strings.Replace(clean, ` ""`, "", 1),
		"empty sections":    clean + "network:\netcd:\n  external:\n",
		"at the limit":      clean + strings.Repeat("#", MaxSize-len(clean)),
		"JSON": "{\n\t\"apiVersion\": \"bootlet.io/v1alpha1\", \"kind\": \"Cluster\",\n" +
			"\t\"name\": \"prod\", \"node\": {\"labels\": {\"role\": \"\"}}\n}",
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustResolve(t, Sources{Host: testHost(), File: save(t, text)}); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestEtcdFilesAreRelativeToTheClusterFile(t *testing.T) {
	path := save(t, header+"etcd: {external: {endpoints: ['https://etcd:2379'], caFile: ca.crt, certFile: /c.crt, keyFile: k/c.key}}")
	c, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Dir(path)
	if got := c.Etcd.External; got.CAFile != dir+"/ca.crt" || got.CertFile != "/c.crt" || got.KeyFile != dir+"/k/c.key" {
		t.Errorf("got %+v", got)
	}
}

func TestAProblemNamesTheSourceOfItsValue(t *testing.T) {
	expectProblems(t, Sources{
		Host: testHost(),
		Environment: []Setting{
			{"$REPOSITORY", "imageRepository", func(c *Cluster) { c.ImageRepository = "?" }},
			{"$URL", "releaseURL", func(c *Cluster) { c.ReleaseURL = "?" }},
		},
		File:  save(t, header+"releaseURL: ftp://a\nnetwork: {podCIDRs: [10.0.0.0/16]}"),
		Flags: []Setting{{"--pods", "network.podCIDRs", func(c *Cluster) { c.Network.PodCIDRs = []string{"?"} }}},
	}, "$REPOSITORY: imageRepository:", "c.yaml:3: releaseURL:", "--pods: network.podCIDRs[0]:")
}
