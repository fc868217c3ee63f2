//go:build e2e

package e2e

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
	trafficPace    = 20 * time.Millisecond
	trafficTimeout = 30 * time.Second
)

// clientKind is how a steady client reaches the API.
type clientKind struct {
	name string
	// fresh makes a connection for each request; retries lets client-go retry as it does by default.
	fresh, retries bool
	// writes makes each request a change, instead of a read.
	writes bool
}

// traffic is what one steady client saw.
type traffic struct {
	kind     clientKind
	requests int
	// span counts the requests from the first that failed to the last.
	span     int
	failures []error
	slowest  time.Duration
}

func (tr traffic) String() string {
	return fmt.Sprintf("%d of %d requests failed, the slowest took %.2fs %v",
		len(tr.failures), tr.requests, tr.slowest.Seconds(), tr.failures[:min(3, len(tr.failures))])
}

// sawNoOutage allows a client that retries no failure at all. An API server refuses new requests a moment before it
// tells its clients to leave, so one that does not retry may see one unbroken run of just those refusals.
func (tr traffic) sawNoOutage() bool {
	if tr.requests == 0 || tr.kind.retries {
		return tr.requests > 0 && len(tr.failures) == 0
	}
	return tr.span == len(tr.failures) && !slices.ContainsFunc(tr.failures, func(err error) bool {
		turnedAway := apierrors.IsServiceUnavailable(err) && strings.Contains(err.Error(), "apiserver is shutting down")
		hungUp := tr.kind.fresh && (utilnet.IsProbableEOF(errors.Unwrap(err)) || errors.Is(err, syscall.ECONNRESET))
		return !turnedAway && !hungUp
	})
}

// steadyClient uses the API until the function that it returns is called, or the test ends.
func (n *node) steadyClient(t *testing.T, kind clientKind) (stop func() traffic) {
	t.Helper()
	config := n.restConfig(t)
	config.Timeout = trafficTimeout
	if kind.fresh {
		config.NextProtos = []string{"http/1.1"}
	}
	client, err := kubernetes.NewForConfig(config)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	seen, firstFailed := traffic{kind: kind}, 0
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(trafficPace) {
			began := time.Now()
			if err := request(context.WithoutCancel(ctx), client.CoreV1().RESTClient(), kind); err != nil {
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
	return func() traffic {
		cancel()
		running.Wait()
		t.Logf("%s: %s", kind.name, seen)
		return seen
	}
}

// request reads as a user who is no administrator: a starting API server refuses those before it has read the RBAC objects.
func request(ctx context.Context, client rest.Interface, kind clientKind) error {
	request := client.Get().Resource("namespaces").Name(metav1.NamespaceSystem).
		SetHeader("Impersonate-User", "system:kube-controller-manager")
	if kind.writes {
		request = client.Patch(types.MergePatchType).Resource("namespaces").Name(metav1.NamespaceDefault).
			Body(fmt.Appendf(nil, `{"metadata":{"annotations":{"written":"%d"}}}`, time.Now().UnixNano()))
	}
	if !kind.retries {
		request.MaxRetries(0)
	}
	if kind.fresh {
		request.SetHeader("Connection", "close")
	}
	return request.Do(ctx).Error()
}

// keepServing fails the test if an ordinary long-lived client sees a request fail before it ends.
func (n *node) keepServing(t *testing.T) {
	t.Helper()
	stop := n.steadyClient(t, clientKind{name: "an ordinary client", retries: true})
	t.Cleanup(func() {
		if seen := stop(); !seen.sawNoOutage() {
			t.Errorf("the API did not keep serving: %s", seen)
		}
	})
}
