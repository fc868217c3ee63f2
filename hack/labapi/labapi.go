// Package labapi connects Kubernetes clients on this machine to clusters in the lab.
package labapi

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/hack/lab"
)

const dialTimeout = 5 * time.Second

// Config returns the administrator's access to the API server of that very node.
// It has no rate limit, so that a test or a measurement is never the slow side.
func Config(l *lab.Lab, n *lab.Node) (*rest.Config, error) {
	kubeconfig, err := n.ReadFile(lab.AdminKubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", lab.AdminKubeconfig, n.Name, err)
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	if config.ServerName == "" {
		config.ServerName = server.Hostname()
	}
	server.Host = net.JoinHostPort(n.IP().String(), server.Port())
	config.Host = server.String()
	config.QPS = -1
	// The machine's proxy settings mean nothing inside the lab's network.
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		return l.DialContext(ctx, network, address)
	}
	return config, nil
}

// Client returns a clientset of Config, with a connection of its own.
func Client(l *lab.Lab, n *lab.Node) (*kubernetes.Clientset, error) {
	config, err := Config(l, n)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}
