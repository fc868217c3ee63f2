package kube

import (
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// The ways from a node to the API.
const (
	// ViaProxy reaches whichever API server is healthy, also before the node's own has started.
	ViaProxy = "https://" + nodestate.ProxyAddress
	// LocalServer is the node's own API server, to which the user's balancer may not send anything yet.
	LocalServer = "https://127.0.0.1:6443"
)

// AdminConfig reads a control-plane node's admin.conf, and points it at the URL server.
func AdminConfig(node nodestate.Node, server string) (*rest.Config, error) {
	config, err := Config(node.Path(nodestate.AdminKubeconfig))
	if err != nil {
		return nil, err
	}
	config.Host = server
	return config, nil
}

// AdminClient connects with AdminConfig. timeout bounds each request.
func AdminClient(node nodestate.Node, server string, timeout time.Duration) (kubernetes.Interface, error) {
	config, err := AdminConfig(node, server)
	if err != nil {
		return nil, err
	}
	config.Timeout = timeout
	return kubernetes.NewForConfig(config)
}
