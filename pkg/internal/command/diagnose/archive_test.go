package diagnose

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// Every planted secret holds this word, in one case or the other.
const planted = "planted"

const plantedSpec = `{"containers":[{"name":"c","image":"busybox:1",
	"command":["sh","-c","login planted1"],
	"args":["--v=2","--dsn=planted2","--password","planted3","-pplanted4","--etcd-servers=https://u:planted5@db"],
	"env":[{"name":"ANY","value":"planted6"},{"name":"DB_PASSWORD","value":"planted-and-echoed"}],
	"livenessProbe":{"httpGet":{"port":1,"httpHeaders":[{"name":"X","value":"planted7"}]}},
	"lifecycle":{"postStart":{"exec":{"command":["planted8"]}}}}],
	"volumes":[{"name":"v","csi":{"driver":"d","volumeAttributes":{"a":"planted9"}}}]}`

const plantedMeta = `{"name":"thing",
	"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"planted10","bootlet.io/permit":"planted11"}}`

func plantedLog() string {
	body := strings.Repeat("PLANTEDplanted01", 4)
	return strings.Join([]string{
		"kubelet[1]: " + body, "kubelet[1]: plantedEnd==", "kubelet[1]: -----END EC PRIVATE KEY-----",
		"a plain line with digest sha256:" + strings.Repeat("0a", 32),
		"-----BEGIN RSA PRIVATE KEY-----", body, "planted=", "-----END RSA PRIVATE KEY-----",
		`key "-----BEGIN PRIVATE KEY-----\nplanted\n-----END PRIVATE KEY-----\n"`,
		"joining with abcdef.planted012345678", "saw eyJhbGciOi.eyJplanted.planted-_", "AGE-SECRET-KEY-1PLANTED",
		`Get "https://user:pl@planted@host/x": refused`, "GET https://host/x?X-Amz-Signature=planted", "Authorization: Bearer planted123",
		`FLAG: --oidc-client-secret="a planted one"`, "bootlet join --key planted", `{"password":"planted"}`,
		`msg="{\"token\":\"planted\"}"`, "secret: planted",
		`err="container &Container{Name:c,Env:[]EnvVar{EnvVar{Name:ANY,Value:planted,},}"`,
		`"Probe failed" output="planted"`, `"Probe failed" output=<`, "\tplanted", " >",
		"echoes planted-and-echoed, planted-proxy and planted-flag", "the last plain line",
		"-----BEGIN EC PRIVATE KEY-----", body, "",
	}, "\n")
}

func plantedAPI(t *testing.T) status.Collector {
	t.Helper()
	list := func(item string) string { return `{"items":[` + item + `]}` }
	answers := map[string]string{
		"readyz": "ok", "leases": list(""), "certificatesigningrequests": list(""),
		"nodes":      list(`{"metadata":` + plantedMeta + `}`),
		"daemonsets": list(`{"metadata":` + plantedMeta + `,"spec":{"template":{"metadata":` + plantedMeta + `,"spec":` + plantedSpec + `}}}`),
		"pods": list(`{"metadata":` + plantedMeta + `,"spec":` + plantedSpec +
			`,"status":{"containerStatuses":[{"lastState":{"terminated":{"exitCode":3,"message":"planted12"}}}]}}`),
		"events": list(`{"reason":"Unhealthy","message":"planted13"},{"reason":"Failed","message":"pull https://u:planted14@registry"}`),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer, known := answers[filepath.Base(r.URL.Path)]
		if !known {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	collector, err := status.NewCollector(nodestate.Node{Root: t.TempDir()}, &rest.Config{Host: server.URL, QPS: -1})
	testutil.NoError(t, err)
	return collector
}

func plantedMachine(t *testing.T) machine {
	t.Helper()
	m := machine{Node: nodestate.Node{Root: t.TempDir()}, journal: func(_ context.Context, unit string, _ int) ([]byte, error) {
		if unit == nodestate.ProxyUnit {
			return nil, errors.New("no journal")
		}
		return []byte(plantedLog()), nil
	}}
	m.writeState(t, m.StateDirs(), "node.json", `{"name":"cp","releaseURL":"https://u:planted15@mirror/k8s",
		"proxy":["HTTPS_PROXY=u:planted-proxy@proxy:3128"],
		"kubeletConfig":{"staticPodURLHeader":{"X-Any":["planted16"]}},"adoption":{"flags":["--any=planted17"],"env":["ANY=planted18"]}}`)
	m.writeState(t, m.StateDirs(), "bootstrap.json", `{"phase":"Finished",
		"cluster":{"apiServer":{"extraArgs":["--oidc-client-secret=planted-flag","--audit-log-path=/audit"]}}}`)
	m.writeState(t, m.StateDirs(), "kubelet.json", `{"revisions":[{"version":"1.34.3","args":["--any=planted19"]}]}`)
	m.writeState(t, m.CheckpointDirs(), "keeper.json", `{"ledger":{"current":{"revision":"abc123"}},
		"snapshots":{"abc123":{"volumes":["planted20"]}}}`)
	m.writeState(t, m.StateDirs(), "unknown.json", `"planted21"`)
	m.put(t, nodestate.AssetDir+"/tls/ca.key", "planted22")
	m.put(t, podLogDir+"/kube-system_etcd-cp_1/etcd/0.log", plantedLog())
	m.put(t, podLogDir+"/kube-system_keeper-x_2/keeper/0.log", "planted23")
	m.put(t, podLogDir+"/default_etcd-0_3/etcd/0.log", "planted24")
	return m
}

func unpack(t *testing.T, archive io.Reader) map[string]string {
	t.Helper()
	unzipped, err := gzip.NewReader(archive)
	testutil.NoError(t, err)
	files, entries := map[string]string{}, tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		testutil.NoError(t, err)
		content, err := io.ReadAll(entries)
		testutil.NoError(t, err)
		files[strings.TrimPrefix(header.Name, archiveDir)] = string(content)
	}
}

func TestAnArchiveHasLogsAndStateAndNoSecret(t *testing.T) {
	d := Diagnoser{collector: plantedAPI(t), machine: plantedMachine(t), noHost: "its sockets are this machine's"}
	observed := d.Gather(t.Context())
	testutil.NoError(t, observed.Cluster.APIErr)
	if len(observed.Unchecked) != 1 || !observed.NoJoinConfigMap {
		t.Errorf("a cluster with no Operations and no ConfigMaps gives %+v", observed)
	}
	observed.Host = healthy().Host
	observed.Host.RuntimeErr = errors.New("token=planted25")
	path := filepath.Join(t.TempDir(), "support.tar.gz")
	testutil.NoError(t, d.WriteArchive(t.Context(), path, observed))
	testutil.NoError(t, CheckArchivePath(path)) // a second run may replace it

	file, err := os.Open(path)
	testutil.NoError(t, err)
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || info.Mode() != 0o600 {
		t.Errorf("the archive is %v, %v", info, err)
	}
	files := unpack(t, file)
	for name, content := range files {
		for line := range strings.Lines(content) {
			if strings.Contains(strings.ToLower(line), planted) {
				t.Errorf("%s holds %s", name, line)
			}
		}
	}
	for name, texts := range map[string][]string{
		"findings.json": {"runtime-down"}, "status.json": {"thing"}, "missing.txt": {"bootlet-proxy.service.log: no journal"},
		"state/node.json": {"@mirror/k8s", "HTTPS_PROXY="}, "state/bootstrap.json": {"--audit-log-path=/audit", "--oidc-client-secret="},
		"state/kubelet.json": {"1.34.3"}, "state/checkpoints.json": {"abc123"},
		"journal/crio.service.log": {strings.Repeat("0a", 32), "abcdef.", "the last plain line"}, "containers/etcd.log": {"a plain line"},
		"cluster/pods.json": {"busybox:1", "--v=2", "DB_PASSWORD", `"exitCode": 3`}, "cluster/daemonsets.json": {"busybox:1"},
		"cluster/nodes.json": {"thing"}, "cluster/events.json": {"@registry"},
	} {
		for _, text := range texts {
			if !strings.Contains(files[name], text) {
				t.Errorf("%s lacks %q:\n%s", name, text, files[name])
			}
		}
	}
}

func TestALongLogIsCutBetweenLines(t *testing.T) {
	m := machine{Node: nodestate.Node{Root: t.TempDir()}}
	m.put(t, "log", strings.Repeat("x", maxLog)+" planted\nthe end\n")
	if got, err := fsutil.ReadLastLines(m.Path("log"), maxLog); err != nil || string(got) != "the end\n" {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestCheckArchivePath(t *testing.T) {
	dir := t.TempDir()
	testutil.NoError(t, os.Symlink("elsewhere", dir+"/link"))
	testutil.NoError(t, os.WriteFile(dir+"/old", nil, 0o600))
	for name, fine := range map[string]bool{"new": true, "old": true, ".": false, "link": false, "no/such": false, "old/below": false} {
		if err := CheckArchivePath(dir + "/" + name); (err == nil) != fine {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
