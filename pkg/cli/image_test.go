package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

const (
	amd64Program = "\x7fELF\x02\x01............\x3e\x00"
	arm64Program = "\x7fELF\x02\x01............\xb7\x00"
)

// setUpImageBuild moves to a directory with a few binaries, and serves releases: 1.34.1 is damaged,
// and 1.34.2 has one binary for every architecture. At the end no temporary file may be left.
func setUpImageBuild(t *testing.T) {
	t.Helper()
	programs := map[string]string{"amd64": amd64Program, "arm64": arm64Program, "script": "#!/bin/sh\n"}
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(r.URL.Path, "/")
		version, program := parts[1], programs[parts[4]]
		if version == "v1.34.2" {
			program = amd64Program
		}
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			program = fmt.Sprintf("%x", sha256.Sum256([]byte(program)))
		} else if version == "v1.34.1" {
			program += "damage"
		}
		_, _ = io.WriteString(w, program)
	}))
	t.Cleanup(releases.Close)
	t.Setenv("BOOTLET_RELEASE_URL", releases.URL)
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Chdir(t.TempDir())
	for name, content := range programs {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func imageBuild(t *testing.T, line string) (built builtImage, err error) {
	t.Helper()
	var out bytes.Buffer
	cmd := newImageBuild()
	cmd.SetArgs(strings.Fields(line + " -o json"))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		return built, err
	}
	return built, json.Unmarshal(out.Bytes(), &built)
}

func TestImageBuildIsReproducible(t *testing.T) {
	setUpImageBuild(t)
	first, err := imageBuild(t, "1.34.3 --arch amd64,arm64 --file first.tar")
	if err != nil || !strings.HasSuffix(first.SetImage, " kubelet=localhost/kubelet:v1.34.3") ||
		first.Kubelets["arm64"] != fmt.Sprintf("%x", sha256.Sum256([]byte(arm64Program))) {
		t.Fatalf("%+v, %v", first, err)
	}
	want, _ := os.ReadFile("first.tar")
	defer syscall.Umask(syscall.Umask(0o077))
	for _, line := range []string{"v1.34.3 --arch arm64,amd64,arm64", "1.34.3 --from arm64 --from amd64"} {
		again, err := imageBuild(t, line+" --file again.tar")
		if got, _ := os.ReadFile("again.tar"); err != nil || again.Reference != first.Reference || !bytes.Equal(got, want) {
			t.Errorf("%s differs: %+v, %v", line, again, err)
		}
	}

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/kubelet"
	pushed, err := imageBuild(t, "1.34.3 --arch amd64,arm64 --insecure --push "+repository)
	if err != nil || !strings.HasSuffix(pushed.SetImage, " kubelet="+repository+":v1.34.3@"+first.Digest) {
		t.Errorf("%+v, %v", pushed, err)
	}
}

func TestImageBuildRefuses(t *testing.T) {
	setUpImageBuild(t)
	for _, c := range []struct {
		line, want string
		usage      bool
	}{
		{"1.34", "not a full version", true},
		{"1.34.3 --arch x86_64", "use amd64", true},
		{"1.34.3 --from=", "--from is empty", true},
		{"1.34.3 --tag Kubelet", "not an image's name", true},
		{"1.34.3 --file .", "not a regular file", true},
		{"1.34.3 --file -", "standard output", true},
		{"1.34.3 --from amd64 --file ./amd64", "would be overwritten", true},
		{"1.34.1", "has SHA-256", false},
		{"1.34.2 --arch amd64,arm64", "is built for amd64", false},
		{"1.34.3 --release-url ftp://127.0.0.1", "release URL", false},
		{"1.34.3 --from script", "no ELF header", false},
		{"1.34.3 --from missing", "no such file", false},
		{"1.34.3 --from .", "not a regular file", false},
		{"1.34.3 --from arm64 --arch amd64", "is built for arm64", false},
		{"1.34.3 --from amd64 --arch amd64,arm64", "no --from is built for it", false},
		{"1.34.3 --from amd64 --from amd64", "a second kubelet", false},
	} {
		_, err := imageBuild(t, "--file out.tar "+c.line)
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.As(err, new(usageError)) != c.usage {
			t.Errorf("%s: got %v, want %q", c.line, err, c.want)
		}
		if files, _ := os.ReadDir("."); len(files) != 3 {
			t.Fatalf("%s leaves %v", c.line, files)
		}
	}
}
