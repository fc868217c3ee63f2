//go:build linux

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/command/join"
	"github.com/bootlet/bootlet/pkg/internal/command/recovery"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
)

type recoverFlags struct {
	options                      recovery.Options
	node                         clusterFlags
	bundle                       bundleFlag
	identityFiles, servers, gone []string
	yes                          bool
}

func newRecover() *cobra.Command {
	var f recoverFlags
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Restore the control plane on this host, or reconnect a worker to it",
		Long: "Restore the control plane on this host, or reconnect a worker to it.\n\n" +
			"With no flags it keeps etcd's data, rebuilds the control plane around it, and adapts to a new address of the host.\n" +
			"It says what it has found and asks first. What it replaces is kept. If it is interrupted, run it again.",
		Example: `  bootlet recover
  bootlet recover --backup /root/cluster.backup --identity /root/age.key
  bootlet recover --backup s3://backups/prod --identity /root/age.key
  bootlet recover --quorum-lost
  bootlet recover --server 192.0.2.20`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Backup, "backup", "", "restore this backup `file` or s3:// URL, or the newest backup in that directory")
	flags.BoolVar(&f.options.QuorumLost, "quorum-lost", false, "the other etcd members are gone for good: continue as a cluster of one")
	flags.StringSliceVar(&f.gone, "assume-gone", nil, "`addresses` of former control-plane nodes at which other machines now answer")
	flags.StringSliceVar(&f.servers, "server", nil, "on a worker, the control plane's new `addresses`")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	addStepFlags(cmd, &f.options.Timeout, &f.options.DryRun)
	addIdentityFlag(cmd, &f.identityFiles)
	f.bundle.addTo(cmd)
	f.node.addNodeFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("backup", "quorum-lost", "server")
	return cmd
}

func (f *recoverFlags) run(cmd *cobra.Command, _ []string) (err error) {
	if err := cmp.Or(f.parse(cmd), requireRoot(cmd)); err != nil {
		return err
	}
	o := f.options
	if o.Keys, err = backup.LoadKeys(f.identityFiles...); err != nil {
		return err
	}
	if o.FromBundle, err = f.bundle.open(cmd); err != nil {
		return err
	}
	o.Buckets = backup.BucketsOf(thisNode())
	o.Out = cmd.OutOrStdout()
	o.Verbose = verbose(cmd)
	o.Confirm = func() error {
		if f.yes {
			return nil
		}
		return confirm(cmd, "Continue?", "the recovery")
	}
	return recovery.Run(cmd.Context(), thisNode(), o)
}

// parse fills in f.options from the flags, and returns all their mistakes as one usageError.
func (f *recoverFlags) parse(cmd *cobra.Command) (err error) {
	f.options.Sources, err = f.node.sources(cmd)
	problems := []error{err}
	// An unset shell variable must not choose another kind of recovery.
	if cmd.Flags().Changed("backup") && f.options.Backup == "" || cmd.Flags().Changed("server") && len(f.servers) == 0 {
		problems = append(problems, errors.New("--backup or --server is empty: give it a value"))
	}
	problems = append(problems, checkPositiveDuration(cmd, "timeout"))
	for _, text := range f.servers {
		servers, _ := join.ParseServers(text) // after an error there are none, which the next line refuses
		server, err := netip.ParseAddrPort(strings.Join(servers, ""))
		if err != nil || server.Port() != config.APIServerPort {
			problems = append(problems, fmt.Errorf("--server: %.60q is not the IP address of a control-plane node", text))
		}
		f.options.Servers = append(f.options.Servers, server.Addr().Unmap())
	}
	if len(f.gone) > 0 && f.options.Backup == "" && !f.options.QuorumLost {
		problems = append(problems, errors.New("--assume-gone goes with --backup or --quorum-lost"))
	}
	for _, text := range f.gone {
		address, err := netip.ParseAddr(text)
		if err != nil {
			problems = append(problems, fmt.Errorf("--assume-gone: %.60q is not an IP address", text))
		}
		f.options.AssumeGone = append(f.options.AssumeGone, address.Unmap())
	}
	return asUsageError(problems...)
}
