package cli

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
)

const adminRequestTimeout = 30 * time.Second

// adminAPI is how the node and token commands reach the cluster.
type adminAPI struct{ kubeconfig string }

func (a *adminAPI) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)")
}

func (a *adminAPI) connect() (kubernetes.Interface, error) {
	config, err := findKubeconfig(a.kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout = adminRequestTimeout
	return kubernetes.NewForConfig(config)
}
