package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	adminRequestTimeout   = 30 * time.Second
	kubeconfigDefaultHelp = "(default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)"
)

// kubeconfigFlag is the value of --kubeconfig. It connects a command to the cluster.
type kubeconfigFlag struct {
	path string
	cmd  *cobra.Command
}

func (f *kubeconfigFlag) addTo(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.path, "kubeconfig", "", "kubeconfig file "+kubeconfigDefaultHelp)
}

// restConfig loads the given kubeconfig, or the default one. It returns on a signal, even if the file is a pipe with no writer.
func (f *kubeconfigFlag) restConfig() (*rest.Config, error) {
	return wait.Call(f.cmd.Context(), func() (*rest.Config, error) { return loadKubeconfig(f.path) })
}

// restConfigOrKubelets is restConfig, but falls back to the kubelet's kubeconfig. That lets a worker read its own Node.
func (f *kubeconfigFlag) restConfigOrKubelets() (*rest.Config, error) {
	config, err := f.restConfig()
	if _, statErr := os.Stat(nodestate.KubeletKubeconfig); err != nil && f.path == "" && statErr == nil {
		kubelets := kubeconfigFlag{path: nodestate.KubeletKubeconfig, cmd: f.cmd}
		return kubelets.restConfig()
	}
	return config, err
}

// connect returns a client whose requests time out after adminRequestTimeout.
func (f *kubeconfigFlag) connect() (kubernetes.Interface, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = adminRequestTimeout
	return kubernetes.NewForConfig(config)
}

// loadKubeconfig reads path. Without one it reads $KUBECONFIG, else this node's admin.conf, else ~/.kube/config.
func loadKubeconfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil
	if _, err := os.ReadFile(nodestate.AdminKubeconfig); err == nil && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		rules.Precedence = []string{nodestate.AdminKubeconfig}
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, hint.Errorf("no cluster was found").Fix("run this as root on a node, or name a file with --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// newList returns the command 'bootlet PARENT list', which prints what list returns.
func newList[T printable](parent, short string, list func(context.Context, kubernetes.Interface, time.Time) (T, error)) *cobra.Command {
	var kubeconfig kubeconfigFlag
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list",
		Short:   short,
		Example: "  bootlet " + parent + " list -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := kubeconfig.connect()
			if err != nil {
				return err
			}
			return output.printResult(list(cmd.Context(), client, time.Now()))
		},
	}
	kubeconfig.addTo(cmd)
	output.addTo(cmd)
	return cmd
}
