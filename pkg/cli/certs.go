package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// listNodesTimeout is how long 'certs check' waits for the API before it shows this node alone.
const listNodesTimeout = 5 * time.Second

func newCerts() *cobra.Command {
	return newParent("certs", "Check and replace the cluster's certificates and keys",
		newCertsCheck(), newCertsRenew(), newCertsRotateCA(), newCertsRotateKeys())
}

func newCertsCheck() *cobra.Command {
	var kubeconfig kubeconfigFlag
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Show when each certificate of each node expires",
		Long: "Show when each certificate of each node expires.\n\n" +
			"It exits 1 if a certificate has expired or is late for its renewal, or if a node's certificates are unknown.\n" +
			"On a node, as root, it shows that node's certificates even while the API is down.",
		Example: "  bootlet certs check",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			byNode, err := certificatesByNode(cmd.Context(), kubeconfig)
			if len(byNode) == 0 && err != nil {
				return err
			}
			result := certs.Evaluate(byNode, time.Now())
			if err != nil {
				result.Problems = append(result.Problems, "the other nodes' are unknown: "+err.Error())
			}
			return errors.Join(output.print(result), result.Err())
		},
	}
	kubeconfig.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

// certificatesByNode returns the certificates that each Node reports. This node's are read from its files instead,
// so they may be returned together with an error about the API.
func certificatesByNode(ctx context.Context, kubeconfig kubeconfigFlag) (map[string][]report.Certificate, error) {
	local := map[string][]report.Certificate{}
	if settings, err := thisNode().Settings(); err == nil {
		local[settings.Name] = certs.List(thisNode())
	}
	config, err := kubeconfig.restConfig()
	if err != nil {
		if kubeconfig.path != "" {
			return nil, err
		}
		// A worker has no credential that could show more.
		if _, statErr := os.Stat(nodestate.AdminKubeconfig); len(local) > 0 && errors.Is(statErr, fs.ErrNotExist) {
			return local, nil
		}
		return local, err
	}
	if same, _ := status.SameCluster(thisNode(), config); same && len(local) > 0 {
		config.Proxy = kube.NoProxy
	} else {
		clear(local)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return local, err
	}
	ctx, cancel := context.WithTimeout(ctx, listNodesTimeout)
	defer cancel()
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return local, fmt.Errorf("cannot list the nodes: %w", err)
	}
	byNode := certs.ReportsByNode(nodes.Items)
	maps.Copy(byNode, local)
	return byNode, nil
}

func newCertsRenew() *cobra.Command {
	var f startFlags
	var local bool
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew every leaf certificate now",
		Long: "Renew every leaf certificate now, and restart the components that do not reload theirs.\n\n" +
			"With --local it renews only this node's certificates. On a control-plane node that needs no API.",
		Example: "  bootlet certs renew\n  bootlet certs renew --local",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if local {
				return renewLocalCertificates(cmd, cmp.Or(f.timeout, 5*time.Minute))
			}
			return f.startOperation(cmd, "renew", v1alpha1.Job{RenewCertificates: &v1alpha1.RenewCertificates{}}, nil)
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "renew only this node's certificates, as root")
	f.addTo(cmd)
	for _, flag := range []string{"dry-run", "step", "no-wait", "kubeconfig", "output"} {
		cmd.MarkFlagsMutuallyExclusive("local", flag)
	}
	return cmd
}

// renewLocalCertificates renews this node's certificates without an Operation, while it holds the host's lock.
func renewLocalCertificates(cmd *cobra.Command, timeout time.Duration) error {
	if err := requireRoot(cmd); err != nil {
		return err
	}
	unlock, err := host.Lock(cmd.Context(), thisNode(), host.ShortLockWait)
	if err != nil {
		return err
	}
	defer unlock()
	settings, err := thisNode().Settings()
	if errors.Is(err, fs.ErrNotExist) {
		return hint.Errorf("this host is not a node of bootlet's").Fix("run this on one")
	} else if err != nil {
		return err
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if err != nil {
		return err
	}
	defer runtime.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	reporter := ui.NewReporter(cmd.OutOrStdout()).Verbose(verbose(cmd))
	return reporter.Step("Renew the certificates of "+settings.Name, func(step *ui.Step) error {
		return certs.Manager{Node: thisNode(), Settings: settings, Runtime: runtime, Note: step.SetWaitReason}.Renew(ctx, time.Now())
	})
}

func newCertsRotateCA() *cobra.Command {
	var f startFlags
	var rotation v1alpha1.RotateCA
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Replace the cluster's certificate authorities while it runs",
		Long: "Replace the cluster's certificate authorities while it runs: trust both, reissue everything, drop the old ones.\n\n" +
			"Afterwards every client certificate of the old CA is refused, also in copies of admin.conf.",
		Example: "  bootlet certs rotate-ca --dry-run\n  bootlet certs rotate-ca",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.startOperation(cmd, "rotate-ca", v1alpha1.Job{RotateCA: &rotation}, nil)
		},
	}
	cmd.Flags().BoolVar(&rotation.Force, "force", false, "drop the old CA even while a node that is away depends on it")
	f.addTo(cmd)
	return cmd
}

func newCertsRotateKeys() *cobra.Command {
	var f startFlags
	var rotation v1alpha1.RotateKeys
	cmd := &cobra.Command{
		Use:   "rotate-keys",
		Short: "Replace the key that encrypts Secrets, and the key that signs ServiceAccounts' tokens",
		Long: "Replace the key that encrypts Secrets, and the key that signs ServiceAccounts' tokens, while the cluster runs.\n\n" +
			"Every Secret is encrypted again, and every pod gets a new token. Afterwards, tokens that are kept outside pods are refused.",
		Example: "  bootlet certs rotate-keys --dry-run\n  bootlet certs rotate-keys",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.startOperation(cmd, "rotate-keys", v1alpha1.Job{RotateKeys: &rotation}, nil)
		},
	}
	cmd.Flags().BoolVar(&rotation.Force, "force", false, "drop the old keys even while a node is away, whose pods have old tokens")
	f.addTo(cmd)
	return cmd
}
