package join

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAHostInDoubtIsRefusedUnchanged(t *testing.T) {
	for want, prepare := range map[string]func(nodestate.Node) error{
		"cannot tell how far": func(node nodestate.Node) error {
			return fsutil.WriteFile(node.Path(nodestate.StateDir, "bootstrap.json"), []byte("damaged"), 0o600)
		},
		"a cluster of its own": func(node nodestate.Node) error {
			return node.SetupFile().Write(nodestate.SetupState{Phase: nodestate.Pivoted})
		},
	} {
		node := nodestate.Node{Root: t.TempDir()}
		testutil.NoError(t, prepare(node))
		before := testutil.Files(t, node.Root)
		_, err := Run(t.Context(), node, Options{CredentialsFile: node.Path("absent.conf"), Out: io.Discard})
		testutil.ErrorContains(t, err, want)
		if !maps.Equal(before, testutil.Files(t, node.Root)) {
			t.Errorf("%s: files have changed", want)
		}
	}
}

func blankJoiner(t *testing.T) *joiner {
	return &joiner{
		Options: Options{Token: token.Token{ID: "abcdef", Secret: "0123456789abcdef"}},
		Host:    install.Host{Node: nodestate.Node{Root: t.TempDir()}, Settings: nodestate.Settings{Name: "w-1"}},
	}
}

func TestADeniedHostStaysBlank(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion":"certificates.k8s.io/v1","kind":"CertificateSigningRequest",
			"status":{"conditions":[{"type":"Denied","message":"name in use"}]}}`)
	}))
	defer server.Close()
	r := blankJoiner(t)
	r.api = apiServers{servers: []string{server.Listener.Addr().String()}, ca: pki.Bundle(server.Certificate())}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testutil.ErrorContains(t, inStep(ctx, r.enrol), "name in use")
	for path := range testutil.Files(t, r.Node.Root) {
		t.Errorf("%s is left", path)
	}
}

func TestAKilledJoinComesBackToItsRequest(t *testing.T) {
	r := blankJoiner(t)
	requestName := func() string {
		request, _, err := r.newRequest()
		testutil.NoError(t, err)
		return request.Name
	}
	first := requestName()
	if again := requestName(); again != first {
		t.Errorf("the same command asks with %s after %s", again, first)
	}
	r.Token.ID = "ghijkl"
	if requestName() == first {
		t.Error("another token asks with the same key")
	}
}
