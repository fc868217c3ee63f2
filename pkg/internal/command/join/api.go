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

// apiServers reaches the cluster's API servers directly, since the node has no API proxy yet.
type apiServers struct {
	// servers are host:port pairs. Requests go to the first, which moves to the end if it fails.
	servers []string
	// ca is nil only while it is being fetched.
	ca []byte
}

// apiCredentials are a bearer token or a client certificate. The zero value is anonymous.
type apiCredentials struct {
	bearer      string
	certificate pki.Pair
}

// apiRequest is one attempt at one or more calls to the API.
type apiRequest func(context.Context, kubernetes.Interface) error

func (a *apiServers) client(as apiCredentials) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(&rest.Config{
		Host: "https://" + a.servers[0], BearerToken: as.bearer,
		TLSClientConfig: rest.TLSClientConfig{CAData: a.ca, Insecure: a.ca == nil, CertData: as.certificate.Cert, KeyData: as.certificate.Key},
		Proxy:           kube.NoProxy, UserAgent: "bootlet", Timeout: requestTimeout, QPS: -1,
	})
}

// retryRequest repeats request until it succeeds or fails permanently. It moves to the next server when one is down.
func (a *apiServers) retryRequest(ctx context.Context, step *ui.Step, what string, as apiCredentials, request apiRequest) error {
	defer step.SetActivity("")
	// Most waits are short, and must not be delayed by a backoff. Only a long one slows down.
	pause := func(waited, _ time.Duration) time.Duration {
		if waited > requestTimeout {
			return slowPoll
		}
		return poll
	}
	return wait.Options{Pause: pause, OnRetry: step.SetWaitReason}.Until(ctx, what, func(ctx context.Context) error {
		client, err := a.client(as)
		if err != nil {
			return wait.Permanent(err)
		}
		err = request(ctx, client)
		if errors.As(err, new(*url.Error)) || apierrors.IsInternalError(err) || apierrors.IsTimeout(err) || apierrors.IsServiceUnavailable(err) {
			step.SetActivity("waiting for an API server")
			err = fmt.Errorf("no API server serves at %s: %w", a.servers[0], err)
			a.servers = slices.Concat(a.servers[1:], a.servers[:1])
		}
		return err
	})
}

// ParseServers parses a comma-separated list of hosts into host:port pairs. It accepts URLs and missing ports, as people paste them.
func ParseServers(text string) ([]string, error) {
	var servers []string
	for server := range strings.SplitSeq(text, ",") {
		server, ok := config.APIAddress(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(server), "https://"), "/"))
		if !ok {
			// It is not repeated, since it may be the token in the wrong place.
			return nil, errors.New("the server is not a host and port: " +
				"write it like 192.0.2.10:6443 or [2001:db8::1]:6443, with commas between several")
		}
		servers = append(servers, server)
	}
	return servers, nil
}
