package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const configFileHelp = "FILE is a KubeletConfiguration or part of one, of at most 64 KiB, or a ConfigMap that holds one as config.yaml.\n" +
	"It replaces all that the ConfigMap held."

func newKubeletConfig() *cobra.Command {
	cmd := newParent("config", "Show and change the kubelets' config",
		newKubeletConfigShow(), newKubeletConfigDiff(), newKubeletConfigApply(), newKubeletConfigDelete())
	cmd.Long = "Show and change the kubelets' config.\n\n" +
		"The ConfigMaps kubelet-cluster, kubelet-pool-POOL and kubelet-node-NODE are merged in that order over each node's base config."
	return cmd
}

type kubeletConfigFlags struct {
	kubeletFlags
	file   string
	dryRun bool
	output outputFlag
}

// addLayerFlags adds --pool and --node, which choose the ConfigMap.
func (f *kubeletConfigFlags) addLayerFlags(cmd *cobra.Command) {
	f.addPoolFlag(cmd)
	cmd.Flags().StringVar(&f.node, "node", "", "only for this node")
	cmd.MarkFlagsMutuallyExclusive("pool", "node")
}

// addFileFlags adds the flags of a command that reads a config file.
func (f *kubeletConfigFlags) addFileFlags(cmd *cobra.Command) {
	f.addLayerFlags(cmd)
	f.output.addTo(cmd)
	cmd.Flags().StringVarP(&f.file, "filename", "f", "", "the config `FILE`, or - for standard input")
	_ = cmd.MarkFlagRequired("filename")
}

// layer returns the name of the ConfigMap that --pool or --node chooses, or "" if neither is given.
func (f *kubeletConfigFlags) layer() string {
	switch {
	case f.pool != "":
		return names.PoolPrefix + f.pool
	case f.node != "":
		return names.NodePrefix + f.node
	}
	return ""
}

// applyOrDiff reads the config file and rolls it out. In a dry run it prints the diff instead.
func (f *kubeletConfigFlags) applyOrDiff(cmd *cobra.Command, _ []string) error {
	problems := []error{checkOutputHasDryRun(f.output, f.dryRun)}
	if f.file == "" {
		problems = append(problems, hint.Errorf("-f is empty").Fix("name a file, or - for standard input"))
	}
	if err := f.check(cmd, problems...); err != nil {
		return err
	}
	read := func() (kubeletadmin.ConfigFile, error) { return kubeletadmin.ReadConfigFile(f.file, cmd.InOrStdin()) }
	file, err := wait.Call(cmd.Context(), read)
	if err != nil {
		return err
	}
	layer := cmp.Or(f.layer(), file.Layer, names.ClusterConfigMap)
	if file.Layer != "" && file.Layer != layer {
		return usageError{hint.Errorf("the file is ConfigMap %s, but the flags name %s", file.Layer, layer).
			Fix("leave out --pool and --node, or rename it")}
	}
	admin, err := f.connect(cmd)
	if err != nil {
		return err
	}
	if !f.dryRun {
		return admin.ApplyConfig(cmd.Context(), layer, file, f.wait)
	}
	diff, err := admin.DiffConfig(cmd.Context(), layer, file)
	// 'apply --dry-run' fails if the apply would be refused. 'diff' only shows the drains.
	if err = f.output.printResult(diff, err); err == nil && diff.Refusal != "" && cmd.Flags().Changed("dry-run") {
		return errors.New(diff.Refusal)
	}
	return err
}

func newKubeletConfigDiff() *cobra.Command {
	f := kubeletConfigFlags{dryRun: true}
	cmd := &cobra.Command{
		Use:     "diff -f FILE",
		Short:   "Say which nodes a config would change, and whether they need a drain",
		Long:    "Say which nodes a config would change, and whether they need a drain. It changes nothing.\n\n" + configFileHelp,
		Example: "  bootlet kubelet config diff -f edge.yaml --pool edge",
		Args:    cobra.NoArgs,
		RunE:    f.applyOrDiff,
	}
	f.kubeconfig.addTo(cmd)
	f.addFileFlags(cmd)
	return cmd
}

func newKubeletConfigApply() *cobra.Command {
	var f kubeletConfigFlags
	cmd := &cobra.Command{
		Use:     "apply -f FILE",
		Short:   "Check a config, and roll it out one node at a time",
		Long:    "Check a config, and roll it out one node at a time. A node on which it fails keeps its last good one.\n\n" + configFileHelp,
		Example: "  bootlet kubelet config apply -f kubelet.yaml\n  bootlet kubelet config apply -f edge.yaml --pool edge",
		Args:    cobra.NoArgs,
		RunE:    f.applyOrDiff,
	}
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check everything and show the diff, but change nothing")
	f.addFileFlags(cmd)
	f.addRolloutFlags(cmd)
	return cmd
}

func newKubeletConfigDelete() *cobra.Command {
	var f kubeletConfigFlags
	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Remove the cluster's, a pool's or a node's config, and revert its values",
		Example: "  bootlet kubelet config delete --pool edge",
		Args:    cobra.NoArgs,
		RunE: f.withAdmin(func(ctx context.Context, admin kubeletadmin.Admin) error {
			return admin.DeleteConfig(ctx, cmp.Or(f.layer(), names.ClusterConfigMap), f.wait)
		}),
	}
	f.addLayerFlags(cmd)
	f.addRolloutFlags(cmd)
	return cmd
}

func newKubeletConfigShow() *cobra.Command {
	var f kubeletConfigFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "show NODE",
		Short: "Show the config that a node's kubelet is using, and each value's source",
		Long: "Show the config that a node's kubelet is using, and each value's source.\n\n" +
			"The source is a ConfigMap, 'base' for the node's own config, 'flag' for one in the DaemonSet, or 'default' for anything else.",
		Example: "  bootlet kubelet config show worker-1 --all=false",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			admin, err := f.connect(cmd, kubeletadmin.CheckNodeName(args[0]))
			if err != nil {
				return err
			}
			return f.output.printResult(admin.ShowConfig(cmd.Context(), args[0], all))
		},
	}
	cmd.Flags().BoolVar(&all, "all", true, "show the kubelet's defaults too; --all=false leaves them out")
	f.kubeconfig.addTo(cmd)
	f.output.addTo(cmd)
	return cmd
}
