package join

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const requestTimeout = 5 * time.Second

// api is the cluster's API servers, before the node has a proxy to choose among them.
type api struct {
	// servers begins with the one that answered last.
	servers []string
	// ca is nil only while it is being fetched.
	ca []byte
}

// caller is who asks: a token, a certificate, or with neither nobody.
type caller struct {
	bearer      string
	certificate pki.Pair
}

func (a *api) client(as caller) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(&rest.Config{
		Host: "https://" + a.servers[0], BearerToken: as.bearer,
		TLSClientConfig: rest.TLSClientConfig{CAData: a.ca, Insecure: a.ca == nil, CertData: as.certificate.Cert, KeyData: as.certificate.Key},
		Proxy:           kube.Direct, UserAgent: "bootlet", Timeout: requestTimeout, QPS: -1,
	})
}

// ask repeats a request until it succeeds or its error is final, moving on from a server that does not serve.
func (a *api) ask(ctx context.Context, step *ui.Step, what string, as caller, request func(context.Context, kubernetes.Interface) error) error {
	began := time.Now()
	defer step.Show("")
	return wait.Until(ctx, what, poll, step.Note, func(ctx context.Context) error {
		// Most waits are short, and must not be delayed by a backoff. Only a long one slows down.
		if time.Since(began) > requestTimeout && wait.Sleep(ctx, retry) != nil {
			return context.Cause(ctx)
		}
		client, err := a.client(as)
		if err != nil {
			return wait.Permanent(err)
		}
		err = request(ctx, client)
		if errors.As(err, new(*url.Error)) || apierrors.IsInternalError(err) || apierrors.IsTimeout(err) || apierrors.IsServiceUnavailable(err) {
			step.Show("waiting for an API server")
			err = fmt.Errorf("no API server serves at %s: %w", a.servers[0], err)
			a.servers = slices.Concat(a.servers[1:], a.servers[:1])
		}
		return err
	})
}

// ParseServers reads a list of hosts with or without ports, as people paste them.
func ParseServers(text string) ([]string, error) {
	var servers []string
	for server := range strings.SplitSeq(text, ",") {
		server, ok := config.APIAddress(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(server), "https://"), "/"))
		if !ok {
			// It is not repeated, since it may be the token in the wrong place.
			return nil, errors.New("the server is not a host and port: write it like 192.0.2.10:6443 or [2001:db8::1]:6443, with commas between several")
		}
		servers = append(servers, server)
	}
	return servers, nil
}
