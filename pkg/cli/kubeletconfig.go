package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const configFileHelp = "FILE is a KubeletConfiguration or part of one, of at most 64 KiB, or a ConfigMap that holds one as config.yaml.\n" +
	"It takes the place of all that the ConfigMap held."

func newKubeletConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Show and change the kubelets' config",
		Long: "Show and change the kubelets' config.\n\n" +
			"The ConfigMaps kubelet-cluster, kubelet-pool-POOL and kubelet-node-NODE are merged in that order over each node's base config.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newKubeletConfigShow(), newKubeletConfigDiff(), newKubeletConfigApply(), newKubeletConfigDelete())
	return cmd
}

type kubeletConfigFlags struct {
	kubeletFlags
	file   string
	dryRun bool
	output format
}

func (f *kubeletConfigFlags) addLayer(cmd *cobra.Command) {
	f.addTo(cmd)
	f.addPool(cmd)
	cmd.Flags().StringVar(&f.node, "node", "", "only for this node")
	cmd.MarkFlagsMutuallyExclusive("pool", "node")
}

func (f *kubeletConfigFlags) addFile(cmd *cobra.Command) {
	f.addLayer(cmd)
	f.output.addTo(cmd)
	cmd.Flags().StringVarP(&f.file, "filename", "f", "", "the config `FILE`, or - for standard input")
	_ = cmd.MarkFlagRequired("filename")
}

// layer is the ConfigMap that the flags name, if they name one.
func (f *kubeletConfigFlags) layer() string {
	switch {
	case f.pool != "":
		return names.PoolPrefix + f.pool
	case f.node != "":
		return names.NodePrefix + f.node
	}
	return ""
}

func (f *kubeletConfigFlags) apply(cmd *cobra.Command, _ []string) error {
	problems := []error{needsDryRun(f.output, f.dryRun)}
	if f.file == "" {
		problems = append(problems, errors.New("-f is empty\nname a file, or - for standard input"))
	}
	if err := f.check(cmd, problems...); err != nil {
		return err
	}
	file, err := wait.Call(cmd.Context(), func() (kubeletadmin.ConfigFile, error) { return kubeletadmin.ReadConfigFile(f.file, cmd.InOrStdin()) })
	if err != nil {
		return err
	}
	layer := cmp.Or(f.layer(), file.Layer, names.ClusterConfigMap)
	if file.Layer != "" && file.Layer != layer {
		return usageError{fmt.Errorf("the file is ConfigMap %s, but the flags name %s\nleave out --pool and --node, or rename it", file.Layer, layer)}
	}
	admin, err := f.admin(cmd)
	if err != nil {
		return err
	}
	if !f.dryRun {
		return admin.ApplyConfig(cmd.Context(), layer, file, f.wait)
	}
	diff, err := admin.DiffConfig(cmd.Context(), layer, file)
	if err != nil {
		return err
	}
	// Only the dry run of an apply fails as that would. A diff has shown what is at stake.
	if err = f.output.print(cmd.OutOrStdout(), diff); err == nil && diff.Refusal != "" && cmd.Flags().Changed("dry-run") {
		err = errors.New(diff.Refusal)
	}
	return err
}

func newKubeletConfigDiff() *cobra.Command {
	flags := kubeletConfigFlags{dryRun: true}
	cmd := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Say which nodes a config would change, and whether they need a drain",
		Long:  "Say which nodes a config would change, and whether they need a drain. It changes nothing.\n\n" + configFileHelp,
		Args:  cobra.NoArgs,
		RunE:  flags.apply,
	}
	flags.addFile(cmd)
	return cmd
}

func newKubeletConfigApply() *cobra.Command {
	var flags kubeletConfigFlags
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Check a config, and roll it out one node at a time",
		Long:  "Check a config, and roll it out one node at a time. A node on which it fails keeps its last good one.\n\n" + configFileHelp,
		Args:  cobra.NoArgs,
		RunE:  flags.apply,
	}
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "check everything and show the diff, but change nothing")
	flags.addFile(cmd)
	flags.addWait(cmd)
	addAllowFlags(cmd, &flags.allow)
	return cmd
}

func newKubeletConfigDelete() *cobra.Command {
	var flags kubeletConfigFlags
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Remove the cluster's, a pool's or a node's config, and revert its values",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			admin, err := flags.admin(cmd)
			if err != nil {
				return err
			}
			return admin.DeleteConfig(cmd.Context(), cmp.Or(flags.layer(), names.ClusterConfigMap), flags.wait)
		},
	}
	flags.addLayer(cmd)
	flags.addWait(cmd)
	addAllowFlags(cmd, &flags.allow)
	return cmd
}

func newKubeletConfigShow() *cobra.Command {
	var flags kubeletFlags
	var output format
	var all bool
	cmd := &cobra.Command{
		Use:   "show NODE",
		Short: "Show the config that a node's kubelet is using, and each value's source",
		Long: "Show the config that a node's kubelet is using, and each value's source.\n\n" +
			"The source is a ConfigMap, 'base' for the node's own config, 'flag' for one in the DaemonSet, or 'default' for anything else.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			admin, err := flags.admin(cmd, kubeletadmin.CheckNode(args[0]))
			if err != nil {
				return err
			}
			config, err := admin.ShowConfig(cmd.Context(), args[0], all)
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), config)
		},
	}
	cmd.Flags().BoolVar(&all, "all", true, "show the kubelet's defaults too; --all=false leaves them out")
	flags.addTo(cmd)
	output.addTo(cmd)
	return cmd
}
