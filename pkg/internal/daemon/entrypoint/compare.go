package entrypoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// servingTimeout is how long a test start waits for an API server to compare with.
const servingTimeout = time.Minute

// compareWithServing runs the checks of a new API server against the test server at url, and against one that serves the cluster.
func (l launcher) compareWithServing(ctx context.Context, url string, args cmdline.Flags) error {
	ca, caErr := os.ReadFile(filepath.Join(l.pkiDir, "ca.crt"))
	key, keyErr := os.ReadFile(filepath.Join(l.pkiDir, "ca.key"))
	authority, err := pki.LoadAuthority(pki.Pair{Cert: ca, Key: key})
	if err = cmp.Or(caErr, keyErr, err); err != nil {
		return fmt.Errorf("its checks need the cluster's CA: %w", err)
	}
	at := func(url string) health.APIServer {
		return health.APIServer{Authority: authority, NodeName: l.nodeName, Config: &rest.Config{
			Host: url, TLSClientConfig: rest.TLSClientConfig{ServerName: "kubernetes", CAData: ca},
			Proxy: kube.NoProxy, Timeout: requestTimeout, QPS: -1, WarningHandler: rest.NoWarnings{},
		}}
	}
	fresh := at(url)
	fresh.BindAddress = args.Value("bind-address")
	// A node that joins the control plane has no server of its own yet.
	service := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	var serving *health.APIServer
	// If none serves, the checkpoint is about to. After the wait this server may be the cluster's only chance, and is checked alone.
	_ = wait.Options{Interval: time.Second, Timeout: servingTimeout}.Until(ctx, "a serving API server", func(ctx context.Context) error {
		for _, url := range []string{kube.LocalServer, kube.ViaProxy, service} {
			if server := at(url); server.IsReady(ctx) {
				serving = &server
				return nil
			}
		}
		return errors.New("none is ready")
	})
	return health.CompareAPIServers(ctx, fresh, serving)
}
