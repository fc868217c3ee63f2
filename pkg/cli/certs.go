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
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// reportsPatience is how long check waits for the API before it shows this node alone.
const reportsPatience = 5 * time.Second

func newCerts() *cobra.Command {
	cmd := &cobra.Command{Use: "certs", Short: "Check and renew the cluster's certificates"}
	cmd.AddCommand(newCertsCheck(), newCertsRenew(), newCertsRotate())
	return cmd
}

func newCertsCheck() *cobra.Command {
	var api adminAPI
	var output format
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Show when each certificate of each node expires",
		Long: "Show when each certificate of each node expires.\n\n" +
			"It exits 1 if one has expired or is late for its renewal, or if a node's are unknown.\n" +
			"On a node, as root, it shows that node's own also while the API is down.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reports, err := certificateReports(cmd.Context(), api.kubeconfig)
			if len(reports) == 0 && err != nil {
				return err
			}
			survey := certs.Judge(reports, time.Now())
			if err != nil {
				survey.Problems = append(survey.Problems, "the other nodes' are unknown: "+err.Error())
			}
			return errors.Join(output.print(cmd.OutOrStdout(), survey), survey.Err())
		},
	}
	api.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

// certificateReports may return this node's own beside an error. Its files count for more than its report.
func certificateReports(ctx context.Context, kubeconfig string) (map[string][]report.Certificate, error) {
	own := map[string][]report.Certificate{}
	if settings, err := thisNode().Settings(); err == nil {
		own[settings.Name] = certs.List(thisNode())
	}
	config, err := findKubeconfig(ctx, kubeconfig)
	if err != nil {
		if kubeconfig != "" {
			return nil, err
		}
		// A worker has no credential that could show more.
		if _, statErr := os.Stat(nodestate.AdminKubeconfig); len(own) > 0 && errors.Is(statErr, fs.ErrNotExist) {
			return own, nil
		}
		return own, err
	}
	if same, _ := status.SameCluster(thisNode(), config); same && len(own) > 0 {
		config.Proxy = kube.Direct
	} else {
		clear(own)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return own, err
	}
	ctx, cancel := context.WithTimeout(ctx, reportsPatience)
	defer cancel()
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return own, fmt.Errorf("cannot list the nodes: %w", err)
	}
	reports := certs.Reports(nodes.Items)
	maps.Copy(reports, own)
	return reports, nil
}

func newCertsRenew() *cobra.Command {
	var local bool
	var flags startFlags
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew every leaf certificate now",
		Long: "Renew every leaf certificate now, and restart what does not reload its own.\n\n" +
			"With --local it renews this node's alone. On a control-plane node that needs no API.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if local {
				return renewHere(cmd, cmp.Or(flags.timeout, 5*time.Minute))
			}
			return flags.start(cmd, "renew", v1alpha1.Job{RenewCertificates: &struct{}{}}, nil)
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "renew only this node's, as root")
	flags.addTo(cmd)
	for _, flag := range []string{"dry-run", "step", "no-wait", "kubeconfig", "output"} {
		cmd.MarkFlagsMutuallyExclusive("local", flag)
	}
	return cmd
}

func renewHere(cmd *cobra.Command, timeout time.Duration) error {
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
		return errors.New("this host is not a node of bootlet's\nrun this on one")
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
		return certs.Manager{Node: thisNode(), Settings: settings, Runtime: runtime, Note: step.Note}.Renew(ctx, time.Now())
	})
}
