//go:build linux

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/command/join"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// maxTokenFile leaves room for a token, a key and some space.
const maxTokenFile = 4 << 10

type joinFlags struct {
	options                    join.Options
	host                       clusterFlags
	bundle                     bundleFlag
	token, tokenFile, key, pin string
}

func newJoin() *cobra.Command {
	var f joinFlags
	cmd := &cobra.Command{
		Use:   "join [SERVER[,SERVER...]]",
		Short: "Make this host a node of a running cluster",
		Long: "Make this host a node of a running cluster. 'bootlet token create' prints the whole command.\n\n" +
			"If it is interrupted, run it again. A host that is refused stays blank.",
		Example: `  bootlet join 192.0.2.10:6443 --token-file /root/token --ca-hash sha256:...
  bootlet join --credentials /root/worker-1.conf`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.parse(cmd, args); err != nil {
				return err
			}
			if err := requireRoot(cmd); err != nil {
				return err
			}
			var err error
			if f.options.FromBundle, err = f.bundle.open(cmd); err != nil {
				return err
			}
			return join.Run(cmd.Context(), thisNode(), f.options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.token, "token", "", "bootstrap `token`")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` that holds the token and, for a control-plane node, the key after it")
	flags.StringVar(&f.pin, "ca-hash", "", "`hash` of the cluster's CA")
	flags.StringVar(&f.options.CredentialsFile, "credentials", "", "`file` from 'bootlet node credentials', in place of a token")
	flags.BoolVar(&f.options.ControlPlane, "control-plane", false, "also run the control plane and an etcd member")
	flags.StringVar(&f.key, "key", "", "`key` that opens the control plane's keys")
	flags.DurationVar(&f.options.Timeout, "timeout", 15*time.Minute, "how long each step may wait for the cluster")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "check the cluster, the token and the host, but change nothing")
	f.bundle.addTo(cmd)
	f.host.flags = flags
	f.host.addNodeFlags()
	cmd.MarkFlagsOneRequired("token", "token-file", "credentials")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file", "credentials")
	cmd.MarkFlagsMutuallyExclusive("credentials", "control-plane")
	cmd.MarkFlagsMutuallyExclusive("credentials", "ca-hash")
	return cmd
}

// parse tells what is missing from the command line, which is wrong usage, from what is there and malformed.
func (f *joinFlags) parse(cmd *cobra.Command, args []string) error {
	o := &f.options
	given, err := f.host.given(cmd)
	o.Out, o.Sources = cmd.OutOrStdout(), config.Sources{Host: config.DetectHost(), Environment: f.host.environment, Flags: given}
	o.Verbose = verbose(cmd)
	usage := []error{err}
	if len(args) > 0 {
		o.Servers, err = join.ParseServers(args[0])
		usage = append(usage, err)
	}
	if o.Timeout <= 0 {
		usage = append(usage, errors.New("--timeout must be more than 0s"))
	}
	withToken := o.CredentialsFile == ""
	if withToken && (len(args) == 0 || f.pin == "") {
		usage = append(usage, errors.New("a token needs the server and --ca-hash: 'bootlet token create' prints the whole command"))
	}
	if f.tokenFile != "" {
		if err := f.readTokenFile(); err != nil {
			return err
		}
	}
	if o.ControlPlane != (f.key != "") {
		usage = append(usage, errors.New("--control-plane and a key go together: 'bootlet token create --control-plane' prints both"))
	}
	if err := errors.Join(usage...); err != nil {
		return usageError{err}
	}
	if !withToken {
		return nil
	}
	var tokenErr, pinErr, keyErr error
	o.Token, tokenErr = token.Parse(f.token)
	o.Pin, pinErr = token.ParsePin(f.pin)
	if o.ControlPlane {
		o.Key, keyErr = token.ParseKey(f.key)
	}
	return errors.Join(tokenErr, pinErr, keyErr)
}

func (f *joinFlags) readTokenFile() error {
	data, err := fsutil.ReadText(f.tokenFile, maxTokenFile)
	if err != nil {
		return err
	}
	switch words := strings.Fields(string(data)); len(words) {
	case 2:
		f.key = cmp.Or(f.key, words[1])
		fallthrough
	case 1:
		f.token = words[0]
		return nil
	}
	return fmt.Errorf("%s must hold a token and nothing else but, for a control-plane node, the key after it", f.tokenFile)
}
