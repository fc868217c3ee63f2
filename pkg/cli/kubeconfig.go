package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const adminRequestTimeout = 30 * time.Second

// adminAPI is how commands reach the cluster.
type adminAPI struct {
	kubeconfig string
	cmd        *cobra.Command
}

func (a *adminAPI) addTo(cmd *cobra.Command) {
	a.cmd = cmd
	cmd.Flags().StringVar(&a.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)")
}

func (a *adminAPI) restConfig() (*rest.Config, error) {
	return findKubeconfig(a.cmd.Context(), a.kubeconfig)
}

func (a *adminAPI) connect() (kubernetes.Interface, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = adminRequestTimeout
	return kubernetes.NewForConfig(config)
}

// newListing makes a command that prints what list finds.
func newListing[T printable](short string, list func(context.Context, kubernetes.Interface, time.Time) (T, error)) *cobra.Command {
	var api adminAPI
	var output format
	cmd := &cobra.Command{
		Use:   "list",
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := api.connect()
			if err != nil {
				return err
			}
			listing, err := list(cmd.Context(), client, time.Now())
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), listing)
		},
	}
	api.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

// findAnyKubeconfig also serves a worker, whose own credential shows the API and its own Node.
func findAnyKubeconfig(ctx context.Context, path string) (*rest.Config, error) {
	config, err := findKubeconfig(ctx, path)
	if _, statErr := os.Stat(nodestate.KubeletKubeconfig); err != nil && path == "" && statErr == nil {
		return findKubeconfig(ctx, nodestate.KubeletKubeconfig)
	}
	return config, err
}

// findKubeconfig returns when ctx ends, even if the file is a pipe that nothing is written to.
func findKubeconfig(ctx context.Context, path string) (*rest.Config, error) {
	return wait.Call(ctx, func() (*rest.Config, error) { return loadKubeconfig(path) })
}

func loadKubeconfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = path, nil
	if _, err := os.ReadFile(nodestate.AdminKubeconfig); err == nil && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		rules.Precedence = []string{nodestate.AdminKubeconfig}
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster was found\nrun this as root on a node, or name a file with --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}
