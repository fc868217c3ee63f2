//go:build linux

package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/command/join"
	"github.com/bootlet/bootlet/pkg/internal/command/recovery"
)

type recoverFlags struct {
	options recovery.Options
	host    clusterFlags
	keys    backupKeys
	bundle  bundleFlag
	servers []string
	gone    []string
	yes     bool
}

func newRecover() *cobra.Command {
	var f recoverFlags
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Bring the control plane back on this host, or a worker back to it",
		Long: "Bring the control plane back on this host, or a worker back to it.\n\n" +
			"With no flags it keeps etcd's data, rebuilds the control plane around it, and follows a change of the host's address.\n" +
			"It says what it has found and asks first. What it replaces is kept. If it is interrupted, run it again.",
		Example: `  bootlet recover
  bootlet recover --backup /root/cluster.backup --identity /root/age.key
  bootlet recover --quorum-lost
  bootlet recover --server 192.0.2.20`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Backup, "backup", "", "go back to this backup `file`, on the same host or a blank one")
	flags.BoolVar(&f.options.QuorumLost, "quorum-lost", false, "the other etcd members are gone for good: go on as a cluster of one")
	flags.StringSliceVar(&f.gone, "assume-gone", nil, "`addresses` of former control-plane nodes at which other machines now answer")
	flags.StringSliceVar(&f.servers, "server", nil, "on a worker, the control plane's new `addresses`")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "say what would be done, and change nothing")
	flags.DurationVar(&f.options.Timeout, "timeout", 5*time.Minute, "how long each step may wait for the cluster")
	f.keys.addTo(cmd)
	f.bundle.addTo(cmd)
	f.host.flags = flags
	f.host.addNodeFlags()
	cmd.MarkFlagsMutuallyExclusive("backup", "quorum-lost", "server")
	return cmd
}

func (f *recoverFlags) run(cmd *cobra.Command) (err error) {
	if err := f.parse(cmd); err != nil {
		return usageError{err}
	}
	if err := requireRoot(cmd); err != nil {
		return err
	}
	o := f.options
	o.Verbose = verbose(cmd)
	if o.Keys, err = f.keys.load(); err != nil {
		return err
	}
	if o.FromBundle, err = f.bundle.open(cmd); err != nil {
		return err
	}
	o.Out, o.Confirm = cmd.OutOrStdout(), func() error {
		if f.yes {
			return nil
		}
		return ask(cmd, "Go on?", "the recovery")
	}
	return recovery.Run(cmd.Context(), thisNode(), o)
}

func (f *recoverFlags) parse(cmd *cobra.Command) error {
	given, err := f.host.given(cmd)
	f.options.Sources = config.Sources{Host: config.DetectHost(), Environment: f.host.environment, Flags: given}
	problems := []error{err}
	// An unset shell variable must not choose another kind of recovery.
	if cmd.Flags().Changed("backup") && f.options.Backup == "" || cmd.Flags().Changed("server") && len(f.servers) == 0 {
		problems = append(problems, errors.New("--backup or --server is empty: give it a value"))
	}
	if f.options.Timeout <= 0 {
		problems = append(problems, errors.New("--timeout must be more than 0s"))
	}
	for _, text := range f.servers {
		servers, _ := join.ParseServers(text)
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
	return errors.Join(problems...)
}
