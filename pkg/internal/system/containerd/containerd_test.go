package containerd

import (
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func testSpec() Spec {
	return Spec{
		Versions: config.RuntimeVersions{Containerd: "2.3.8", Runc: "1.5.3"}, PauseImage: "registry.example.com/pause:3.10.2",
		Registries: []config.Registry{
			{Name: "docker.io", Mirrors: []string{"https://z.example.com/v2/hub", "http://a.example.com:5000"}, Username: "u", Password: "'\"\\\n]"},
			{Name: "z.example.com", CA: "the CA"},
		},
		Direct: []string{".svc"},
		Proxy:  []string{"HTTP_PROXY=http://u:$x\"`@proxy:3128"},
	}
}

func TestTheFilesKeepTheUsersTextAndOrder(t *testing.T) {
	spec := testSpec()
	files, err := spec.files()
	testutil.NoError(t, err)
	var decoded configFile
	testutil.NoError(t, toml.Unmarshal(files["config.toml"], &decoded))
	if got := decoded.Plugins.Images.Registry.Configs["registry-1.docker.io"].Auth.Password; got != spec.Registries[0].Password {
		t.Errorf("the password is read back as %q", got)
	}
	const wantHosts = `[host]
[host."https://z.example.com/v2/hub"]
capabilities = ["pull", "resolve"]
ca = "/opt/bootlet/runtime/current/certs.d/z.example.com/ca.crt"
override_path = true
[host."http://a.example.com:5000"]
capabilities = ["pull", "resolve"]
`
	if got := string(files["certs.d/docker.io/hosts.toml"]); got != wantHosts || string(files["certs.d/z.example.com/ca.crt"]) != "the CA" {
		t.Errorf("hosts.toml is\n%s", got)
	}
	if got := string(files["environment"]); !strings.HasPrefix(got, "HTTP_PROXY=\"http://u:\\$x\\\"\\`@proxy:3128\"\nNO_PROXY=\".svc\"\n") {
		t.Errorf("the environment is\n%s", got)
	}
}

func TestPrepareDownloadsOnlyOtherVersionsAndLeavesTheBuildInUse(t *testing.T) {
	own, spec, downloads := Installation{nodestate.Node{Root: t.TempDir()}}, testSpec(), 0
	fetch := func(binDir string) error {
		downloads++
		return fsutil.WriteFile(filepath.Join(binDir, "containerd"), []byte(spec.Versions.Containerd), 0o755)
	}
	first, err := own.Prepare(spec, fetch)
	testutil.NoError(t, errors.Join(err, fsutil.Symlink(first, own.Path(currentLink))))
	inUse := testutil.Files(t, own.Path(buildsDir, first))

	same, err := own.Prepare(spec, fetch)
	testutil.NoError(t, err)
	spec.Registries[0].Password = "another"
	reconfigured, err := own.Prepare(spec, fetch)
	testutil.NoError(t, err)
	if same != first || reconfigured == first || downloads != 1 || !own.Has(buildsDir, reconfigured, "bin/containerd") {
		t.Errorf("the builds are %s, %s and %s, after %d downloads", first, same, reconfigured, downloads)
	}

	spec.Versions.Containerd = "2.4.0"
	_, err = own.Prepare(spec, func(string) error { return errors.New("the site is down") })
	testutil.ErrorContains(t, err, "the site is down")
	testutil.NoError(t, own.Keep())
	if own.Current() != first || !maps.Equal(inUse, testutil.Files(t, own.Path(buildsDir, first))) || own.Has(buildsDir, reconfigured) {
		t.Errorf("the build in use has changed, or another is left: %v", testutil.Files(t, own.Path(buildsDir)))
	}
}

func TestOnlyDataThatBootletBeganIsItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          bool
	}{
		"a blank host":              {want: true},
		"a new disk":                {before: DataDir + "/lost+found/x", want: true},
		"an earlier runtime's data": {before: DataDir + "/meta.db"},
		"a package has come since":  {after: "/usr/lib/systemd/system/" + Unit},
	} {
		own := Installation{nodestate.Node{Root: t.TempDir()}}
		write := func(path string) {
			if path != "" {
				testutil.NoError(t, fsutil.WriteFile(own.Path(path), assets.MustRead("systemd/"+Unit), 0o644))
			}
		}
		write(c.before)
		testutil.NoError(t, own.markEmptyData())
		write("/etc/systemd/system/" + Unit)
		if write(c.after); own.OwnsData() != c.want {
			t.Errorf("%s: owns the data: %t", name, !c.want)
		}
	}
}
