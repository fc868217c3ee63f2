// Package kube holds the uses of the Kubernetes API that several packages share: clients, kubeconfigs, watch caches, cordons and drains.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
)

// Config reads a kubeconfig file, and sets bootlet's user agent, rate limit and proxy.
func Config(kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	config.UserAgent = "bootlet"
	config.QPS, config.Burst = 100, 200
	config.Proxy = NoProxy
	return config, nil
}

// NoProxy is a Proxy function that uses no proxy. The proxy variables are meant for the internet, and not for a node's own cluster.
func NoProxy(*http.Request) (*url.URL, error) { return nil, nil }

// CheckReady requests an API server's /readyz once. Its error names the checks that have failed.
func CheckReady(ctx context.Context, client kubernetes.Interface) error {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
	if err != nil && len(body) > 0 {
		return fmt.Errorf("the API server is not ready: %s", reuseport.Summary(string(body)))
	}
	return err
}

// Client returns a client for a kubeconfig file.
func Client(kubeconfig string) (kubernetes.Interface, error) {
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// ServerVersion returns the API server's version, such as v1.34.1, or the earlier minor that it emulates, such as v1.33.
func ServerVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/version").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info version.Info
	err = json.Unmarshal(body, &info)
	if info.EmulationMinor != "" && info.EmulationMinor != strings.TrimSuffix(info.Minor, "+") {
		return "v" + info.EmulationMajor + "." + info.EmulationMinor, err
	}
	return info.GitVersion, err
}

// IgnoreNotFound returns nil for a NotFound error, and any other error unchanged.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// RequestTimeout bounds each request to the API.
const RequestTimeout = 10 * time.Second

// WithRequestTimeout calls request with RequestTimeout as its deadline, so that a stalled API server becomes an error.
func WithRequestTimeout[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return request(ctx)
}

// The URLs at which a node reaches the API.
const (
	// ViaProxy is the node's API proxy. It reaches any healthy API server, also before the node's own has started.
	ViaProxy = "https://" + nodestate.ProxyAddress
	// LocalServer is the node's own API server, to which the user's balancer may not send anything yet.
	LocalServer = "https://127.0.0.1:6443"
)

// AdminConfig reads a control-plane node's credential in system:masters, and points it at the URL server.
func AdminConfig(node nodestate.Node, server string) (*rest.Config, error) {
	config, err := Config(node.MastersKubeconfig())
	if err != nil {
		return nil, err
	}
	config.Host = server
	return config, nil
}

// AdminClient returns a client for AdminConfig. timeout bounds each request.
func AdminClient(node nodestate.Node, server string, timeout time.Duration) (kubernetes.Interface, error) {
	config, err := AdminConfig(node, server)
	if err != nil {
		return nil, err
	}
	config.Timeout = timeout
	return kubernetes.NewForConfig(config)
}

// IsRefusal reports whether err is how the API server rejects a request in admission, as opposed to a failure to reach the server.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err)
}
