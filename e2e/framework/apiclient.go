//go:build e2e

package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	requestInterval = 20 * time.Millisecond
	requestTimeout  = 30 * time.Second
)

// ClientOptions says how a client of StartClient uses the API.
type ClientOptions struct {
	// Name identifies the client in the test's log.
	Name string
	// NewConnections makes a connection for each request.
	NewConnections bool
	// Retries lets client-go retry as it does by default.
	Retries bool
	// Writes makes each request a change, instead of a read.
	Writes bool
	// Token is used in place of the administrator's certificate, which a CA rotation ends.
	Token string
}

// ClientStats is what a client of StartClient saw.
type ClientStats struct {
	// Options are those that the client was started with.
	Options  ClientOptions
	requests int
	// span counts the requests from the first that failed to the last.
	span     int
	failures []error
	slowest  time.Duration
}

// String summarizes the requests, and shows the first failures.
func (s ClientStats) String() string {
	return fmt.Sprintf("%d of %d requests failed, the slowest took %.2fs %v",
		len(s.failures), s.requests, s.slowest.Seconds(), s.failures[:min(3, len(s.failures))])
}

// SawNoOutage reports whether the API kept serving the client. A client that retries must see no failure at all. An API server
// refuses new requests a moment before it tells its clients to leave, so a client that does not retry may see one unbroken run
// of just those refusals.
func (s ClientStats) SawNoOutage() bool {
	if s.requests == 0 || s.Options.Retries {
		return s.requests > 0 && len(s.failures) == 0
	}
	return s.span == len(s.failures) && !slices.ContainsFunc(s.failures, func(err error) bool {
		refused := apierrors.IsServiceUnavailable(err) && strings.Contains(err.Error(), "apiserver is shutting down")
		disconnected := s.Options.NewConnections && (utilnet.IsProbableEOF(errors.Unwrap(err)) || errors.Is(err, syscall.ECONNRESET))
		return !refused && !disconnected
	})
}

// StartClient sends requests to the API at a steady rate until stop is called or the test ends.
func (n *Node) StartClient(t *testing.T, options ClientOptions) (stop func() ClientStats) {
	t.Helper()
	config := n.RESTConfig(t)
	config.Timeout = requestTimeout
	if options.Token != "" {
		config.CertData, config.KeyData, config.BearerToken = nil, nil, options.Token
	}
	if options.NewConnections {
		config.NextProtos = []string{"http/1.1"}
	}
	client, err := kubernetes.NewForConfig(config)
	Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	seen, firstFailed := ClientStats{Options: options}, 0
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(requestInterval) {
			began := time.Now()
			if err := sendRequest(context.WithoutCancel(ctx), client.CoreV1().RESTClient(), options); err != nil {
				if len(seen.failures) == 0 {
					firstFailed = seen.requests
				}
				seen.span = seen.requests - firstFailed + 1
				seen.failures = append(seen.failures, fmt.Errorf("%s: %w", began.Format(time.StampMilli), err))
			}
			seen.requests, seen.slowest = seen.requests+1, max(seen.slowest, time.Since(began))
		}
	})
	t.Cleanup(running.Wait)
	return func() ClientStats {
		cancel()
		running.Wait()
		t.Logf("%s: %s", options.Name, seen)
		return seen
	}
}

// sendRequest sends one read or write. It reads as a user who is not an administrator, because a starting API server refuses
// such users until it has read the RBAC objects.
func sendRequest(ctx context.Context, client rest.Interface, options ClientOptions) error {
	request := client.Get().Resource("namespaces").Name(metav1.NamespaceSystem).
		SetHeader("Impersonate-User", "system:kube-controller-manager")
	if options.Writes {
		request = client.Patch(types.MergePatchType).Resource("namespaces").Name(metav1.NamespaceDefault).
			Body(fmt.Appendf(nil, `{"metadata":{"annotations":{"written":"%d"}}}`, time.Now().UnixNano()))
	}
	if !options.Retries {
		request.MaxRetries(0)
	}
	if options.NewConnections {
		request.SetHeader("Connection", "close")
	}
	return request.Do(ctx).Error()
}

// ForbidAPIOutage fails the test if an ordinary long-lived client sees a request fail before the test ends.
func (n *Node) ForbidAPIOutage(t *testing.T) {
	t.Helper()
	stop := n.StartClient(t, ClientOptions{Name: "an ordinary client", Retries: true})
	t.Cleanup(func() {
		if seen := stop(); !seen.SawNoOutage() {
			t.Errorf("the API did not keep serving: %s", seen)
		}
	})
}
