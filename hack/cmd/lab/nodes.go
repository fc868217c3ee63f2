package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/hack/lab"
)

func createCommand() *cobra.Command {
	var options lab.Options
	cmd := &cobra.Command{
		Use:   "create NAME...",
		Short: "Boot blank nodes with the current bin/bootlet",
		Args:  cobra.MinimumNArgs(1),
		RunE: withLab(func(ctx context.Context, l *lab.Lab, names []string) error {
			// One by one, so that addresses follow the order of the names.
			for _, name := range names {
				if _, err := l.Create(ctx, name, options); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&options.Preloaded, "preloaded", false, "start with the default version's images")
	cmd.Flags().BoolVar(&options.DebianContainerd, "debian-containerd", false, "run Debian's containerd; needs make lab-versions")
	cmd.Flags().BoolVar(&options.VM, "vm", false, "emulate a machine with cgroup v2; needs make lab-vm")
	cmd.Flags().BoolVar(&options.Debian13, "debian13", false, "emulate a machine with a stock Debian 13; needs make test-debian13")
	cmd.Flags().BoolVar(&options.Bare, "bare", false, "install no container runtime, iptables or kubectl; needs make lab-extras")
	cmd.Flags().BoolVar(&options.Routed, "routed", false, "put the nodes on a second link, behind a router")
	cmd.Flags().BoolVar(&options.AddressFilter, "address-filter", false, "drop packets from and to other addresses, as a cloud does")
	cmd.Flags().BoolVar(&options.IPv6Only, "ipv6-only", false, "give the nodes no IPv4 address")
	return cmd
}

func deleteCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "delete NAME... | --all",
		Short: "Remove nodes and all their traces",
		RunE: withLab(func(ctx context.Context, l *lab.Lab, names []string) (err error) {
			if all == (len(names) > 0) {
				return errors.New("give either names or --all")
			}
			if all {
				if names, err = l.Names(); err != nil {
					return err
				}
			}
			return l.Delete(ctx, names...)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "remove every node")
	return cmd
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the nodes",
		Args:  cobra.NoArgs,
		RunE: withLab(func(_ context.Context, l *lab.Lab, _ []string) error {
			names, err := l.Names()
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "NAME\tADDRESS\tSTATE")
			for _, name := range names {
				if n, err := l.Node(name); err == nil {
					fmt.Fprintf(table, "%s\t%s\t%s\n", name, n.IP(), state(n))
				} else {
					fmt.Fprintf(table, "%s\t-\thalf-created\n", name)
				}
			}
			return errors.Join(err, table.Flush())
		}),
	}
}

func state(n *lab.Node) string {
	switch {
	case !n.On():
		return "off"
	case n.Partitioned():
		return "partitioned"
	}
	return "on"
}

func execCommand() *cobra.Command {
	var terminal bool
	cmd := &cobra.Command{
		Use:   "exec [-t] NAME -- COMMAND...",
		Short: "Run a command as root in a node",
		Args:  cobra.MinimumNArgs(2),
		RunE: withLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			n, err := l.Node(args[0])
			if err != nil {
				return err
			}
			command := n.Command
			if terminal {
				command = n.TerminalCommand
			}
			child := command(ctx, args[1:]...)
			child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
			err = child.Run()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				return exitStatus(exit.ExitCode())
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&terminal, "tty", "t", false, "give the command a terminal")
	return cmd
}

func ipCommand() *cobra.Command {
	var v6 bool
	cmd := &cobra.Command{
		Use:   "ip NAME",
		Short: "Print a node's address",
		Args:  cobra.ExactArgs(1),
		RunE: eachNode(func(n *lab.Node, _ context.Context) error {
			address := n.IP()
			if v6 {
				address = n.IPv6()
			}
			_, err := fmt.Println(address)
			return err
		}),
	}
	cmd.Flags().BoolVarP(&v6, "ipv6", "6", false, "print the IPv6 address")
	return cmd
}

func nodeCommands() []*cobra.Command {
	verb := func(name, short string, f func(*lab.Node, context.Context) error) *cobra.Command {
		return &cobra.Command{Use: name + " NAME...", Short: short, Args: cobra.MinimumNArgs(1), RunE: eachNode(f)}
	}
	return []*cobra.Command{
		verb("cut", "Cut the power, losing unsynced writes", (*lab.Node).Cut),
		verb("shutdown", "Shut down cleanly", (*lab.Node).Shutdown),
		verb("boot", "Power on", (*lab.Node).Boot),
		verb("push", "Replace /usr/local/bin/bootlet with the current bin/bootlet", (*lab.Node).Push),
		verb("partition", "Cut the network", func(n *lab.Node, _ context.Context) error { return n.Partition() }),
		verb("heal", "Restore the network", func(n *lab.Node, _ context.Context) error { return n.Heal() }),
	}
}

// eachNode acts on all the named nodes at once, as a fault would.
func eachNode(f func(*lab.Node, context.Context) error) func(*cobra.Command, []string) error {
	return withLab(func(ctx context.Context, l *lab.Lab, names []string) (err error) {
		nodes := make([]*lab.Node, len(names))
		for i, name := range names {
			if nodes[i], err = l.Node(name); err != nil {
				return err
			}
		}
		var group sync.WaitGroup
		errs := make([]error, len(nodes))
		for i, n := range nodes {
			group.Go(func() { errs[i] = f(n, ctx) })
		}
		group.Wait()
		return errors.Join(errs...)
	})
}
