//go:build linux

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/command/join"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// maxTokenFileSize leaves room for a token, a key and some white space.
const maxTokenFileSize = 4 << 10

type joinFlags struct {
	options                       join.Options
	node                          clusterFlags
	bundle                        bundleFlag
	output                        outputFlag
	token, tokenFile, key, caHash string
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
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := f.parse(cmd, args); err != nil {
				return err
			}
			if f.options.FromBundle, err = f.bundle.openAsRoot(cmd); err != nil {
				return err
			}
			return f.output.printResult(join.Run(cmd.Context(), thisNode(), f.options))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.token, "token", "", "bootstrap `token`")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` that holds the token and, for a control-plane node, the key after it")
	flags.StringVar(&f.caHash, "ca-hash", "", "`hash` of the cluster's CA")
	flags.StringVar(&f.options.CredentialsFile, "credentials", "", "`file` from 'bootlet node credentials', in place of a token")
	flags.BoolVar(&f.options.ControlPlane, "control-plane", false, "also run the control plane and an etcd member")
	flags.StringVar(&f.key, "key", "", "`key` that decrypts the control plane's keys")
	flags.DurationVar(&f.options.Timeout, "timeout", 15*time.Minute, "how long each step may wait for the cluster")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "check the cluster, the token and the host, but change nothing")
	f.bundle.addTo(cmd)
	f.output.addTo(cmd)
	f.node.addNodeFlags(cmd)
	cmd.MarkFlagsOneRequired("token", "token-file", "credentials")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file", "credentials")
	cmd.MarkFlagsMutuallyExclusive("credentials", "control-plane")
	cmd.MarkFlagsMutuallyExclusive("credentials", "ca-hash")
	return cmd
}

// parse fills in f.options. A missing flag is a usage error, but a malformed token, hash or key is an ordinary failure.
func (f *joinFlags) parse(cmd *cobra.Command, args []string) error {
	o := &f.options
	o.Out = f.output.stepsWriter()
	o.Verbose = verbose(cmd)
	var nodeErr, serversErr error
	o.Sources, nodeErr = f.node.sources(cmd)
	if len(args) > 0 {
		o.Servers, serversErr = join.ParseServers(args[0])
	}
	problems := []error{nodeErr, serversErr, checkPositiveDuration(cmd, "timeout")}
	withToken := o.CredentialsFile == ""
	if withToken && (len(args) == 0 || f.caHash == "") {
		problems = append(problems, errors.New("a token needs the server and --ca-hash: 'bootlet token create' prints the whole command"))
	}
	if f.tokenFile != "" {
		if err := f.readTokenFile(); err != nil {
			return err
		}
	}
	if o.ControlPlane != (f.key != "") {
		problems = append(problems, errors.New("--control-plane and a key go together: 'bootlet token create --control-plane' prints both"))
	}
	if err := asUsageError(problems...); err != nil || !withToken {
		return err
	}
	var tokenErr, hashErr, keyErr error
	o.Token, tokenErr = token.Parse(f.token)
	o.Pin, hashErr = token.ParsePin(f.caHash)
	if o.ControlPlane {
		o.Key, keyErr = token.ParseKey(f.key)
	}
	return errors.Join(tokenErr, hashErr, keyErr)
}

// readTokenFile sets the token from --token-file, and also the key if the file has one and --key is not given.
func (f *joinFlags) readTokenFile() error {
	data, err := fsutil.ReadText(f.tokenFile, maxTokenFileSize)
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
