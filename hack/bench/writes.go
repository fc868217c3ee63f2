package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// kubeletKubeconfig holds the node's credential, and leads to its proxy.
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	writePace         = 100 * time.Millisecond
)

// timeWrites annotates this host's Node over a kept connection, and returns the longest gap between successes.
// It greets with the certificate of the server that took the first write.
func timeWrites(ctx context.Context, kubeconfig string, begin beginner) (time.Duration, error) {
	name, err := os.Hostname()
	if err != nil {
		return 0, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return 0, err
	}
	var server certificateSpy
	config.Timeout, config.QPS = requestTimeout, -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		server.next = next
		return &server
	})
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return 0, err
	}
	write := func() error {
		return lab.PollEvery(ctx, "a write through "+config.Host, 2*time.Minute, writePace, func(ctx context.Context) error {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"bench":"%d"}}}`, time.Now().UnixNano())
			_, err := client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	if err := write(); err != nil {
		return 0, err
	}
	var longest time.Duration
	last := time.Now()
	for stopped := begin(*server.certificate.Load()); !stopped(); last = time.Now() {
		time.Sleep(writePace)
		if err := write(); err != nil {
			return 0, err
		}
		longest = max(longest, time.Since(last))
	}
	return longest, nil
}

// certificateSpy remembers which server answered last.
type certificateSpy struct {
	next        http.RoundTripper
	certificate atomic.Pointer[[]byte]
}

func (s *certificateSpy) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil {
		s.certificate.Store(&response.TLS.PeerCertificates[0].Raw)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport when a request times out.
func (s *certificateSpy) WrappedRoundTripper() http.RoundTripper { return s.next }
