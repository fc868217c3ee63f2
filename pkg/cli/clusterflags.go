package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
)

// clusterFlags describe a cluster, for the commands that make or check one.
type clusterFlags struct {
	// assetDir is absolute after resolve.
	assetDir string
	file     string

	flags *pflag.FlagSet
	// settings holds one entry for each flag that sets a field, and environment one for each variable that is set.
	settings, environment []config.Setting
	disabled              []string
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	f.flags.StringVar(&f.file, "config", "", "Cluster `file`; flags override its fields")
	f.flags.StringVar(&f.assetDir, "asset-dir", nodestate.AssetDir, "`directory` of the cluster's keys and manifests")
	f.flags.StringSliceVar(&f.disabled, "disable", nil, "`add-ons` to leave out: "+strings.Join(addonNames(), ", "))
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json")
	_ = cmd.MarkFlagDirname("asset-dir")
	_ = cmd.RegisterFlagCompletionFunc("disable", cobra.FixedCompletions(addonNames(), cobra.ShellCompDirectiveNoFileComp))

	type cluster = config.Cluster
	f.textOrVariable("kubernetes-version", "kubernetesVersion", "Kubernetes `version`", versions.DefaultVersion(), func(c *cluster, v string) { c.KubernetesVersion = v })
	f.textOrVariable("image-repository", "imageRepository", "`repository` of Kubernetes' images", versions.DefaultImageRepository, func(c *cluster, v string) { c.ImageRepository = v })
	f.text("cluster-name", "name", "the cluster's `name` (default bootlet)", func(c *cluster, v string) { c.Name = v })
	f.text("endpoint", "endpoint", "`host:port` at which clients reach the API (default the node's address)", func(c *cluster, v string) { c.Endpoint = v })
	f.text("admission", "admission", "`policy` for hosts that join: automatic, manual or pre-registered (default automatic)", func(c *cluster, v string) { c.Admission = config.Admission(v) })
	f.list("extra-san", "extraSANs", "more `names` and addresses for the API server's certificate", func(c *cluster, v []string) { c.ExtraSANs = v })
	f.list("pod-cidr", "network.podCIDRs", "pod `ranges`, one for each address family", func(c *cluster, v []string) { c.Network.PodCIDRs = v })
	f.list("service-cidr", "network.serviceCIDRs", "Service `ranges`, one for each address family", func(c *cluster, v []string) { c.Network.ServiceCIDRs = v })
	f.text("dns-domain", "network.dnsDomain", "the cluster's DNS `domain` (default cluster.local)", func(c *cluster, v string) { c.Network.DNSDomain = v })

	f.addNodeFlags()
	f.extraArgs("apiserver-arg", "apiServer", func(c *cluster, v []string) { c.APIServer.ExtraArgs = v })
	f.extraArgs("controller-manager-arg", "controllerManager", func(c *cluster, v []string) { c.ControllerManager.ExtraArgs = v })
	f.extraArgs("scheduler-arg", "scheduler", func(c *cluster, v []string) { c.Scheduler.ExtraArgs = v })
	f.extraArgs("etcd-arg", "etcd", func(c *cluster, v []string) { c.Etcd.ExtraArgs = v })
	f.extraArgs("kubelet-arg", "kubelet", func(c *cluster, v []string) { c.Kubelet.ExtraArgs = v })
}

// addNodeFlags adds those that may differ from host to host.
func (f *clusterFlags) addNodeFlags() {
	type cluster = config.Cluster
	f.textOrVariable("release-url", "releaseURL", "`URL` of Kubernetes' binaries", versions.DefaultReleaseURL, func(c *cluster, v string) { c.ReleaseURL = v })
	f.textOrVariable("cni-release-url", "cniReleaseURL", "`URL` of the CNI plugins", "their own site", func(c *cluster, v string) { c.CNIReleaseURL = v })

	f.text("node-name", "node.name", "the node's `name` (default this host's)", func(c *cluster, v string) { c.Node.Name = v })
	f.list("node-address", "node.addresses", "the node's `addresses` (default this host's)", func(c *cluster, v []string) { c.Node.Addresses = v })
	f.text("runtime-socket", "node.runtimeSocket", "`path` of the container runtime's socket (default the one found)", func(c *cluster, v string) { c.Node.RuntimeSocket = v })
	f.list("node-label", "node.labels", "the node's labels, as `key=value`", func(c *cluster, v []string) { c.Node.Labels = labelsOf(v) })
	f.list("node-taint", "node.taints", "the node's taints, as `key[=value]:Effect`", func(c *cluster, v []string) { c.Node.Taints = taintsOf(v) })

}

// resolve returns the defaulted and valid cluster that the command line describes.
// A command line that describes none means the cluster in the asset directory, if there is one.
func (f *clusterFlags) resolve(cmd *cobra.Command) (config.Cluster, error) {
	given, err := f.given(cmd)
	if err != nil {
		return config.Cluster{}, usageError{err}
	}
	if f.assetDir, err = filepath.Abs(f.assetDir); err != nil {
		return config.Cluster{}, err
	}
	last, err := assetdir.LastCluster(f.assetDir)
	if f.file == "" && len(given) == 0 && !errors.Is(err, fs.ErrNotExist) {
		return last, err
	} else if err == nil {
		// A bootlet with a newer default must not take the same command line for another cluster.
		f.environment = slices.Insert(f.environment, 0, config.Setting{
			Origin: f.assetDir, Field: "kubernetesVersion", Apply: func(c *config.Cluster) { c.KubernetesVersion = last.KubernetesVersion },
		})
	}
	return config.Sources{
		Host: config.DetectHost(), Environment: f.environment, File: f.file, Flags: given, Stored: &last, Check: manifest.CheckExtraArgs,
	}.Resolve()
}

// given lists the settings on the command line.
func (f *clusterFlags) given(cmd *cobra.Command) ([]config.Setting, error) {
	var errs []error
	// An unset shell variable must not stand for the default cluster, or for the working directory.
	for _, name := range []string{"config", "asset-dir"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			errs = append(errs, fmt.Errorf("--%s is empty: give a path", name))
		}
	}
	given := slices.DeleteFunc(slices.Clone(f.settings), func(s config.Setting) bool {
		return !cmd.Flags().Changed(strings.TrimPrefix(s.Origin, "--"))
	})
	for _, name := range f.disabled {
		if setting, known := addonSwitches()[strings.TrimSpace(name)]; known {
			given = append(given, setting)
		} else {
			errs = append(errs, fmt.Errorf("--disable: %q is not an add-on: use %s", name, strings.Join(addonNames(), ", ")))
		}
	}
	return given, errors.Join(errs...)
}

func (f *clusterFlags) add(flag, field string, apply func(*config.Cluster)) {
	f.settings = append(f.settings, config.Setting{Origin: "--" + flag, Field: field, Apply: apply})
}

func (f *clusterFlags) text(flag, field, usage string, set func(*config.Cluster, string)) {
	value := f.flags.String(flag, "", usage)
	f.add(flag, field, func(c *config.Cluster) { set(c, *value) })
}

// textOrVariable also takes a default from the variable that is named after the flag.
func (f *clusterFlags) textOrVariable(flag, field, usage, builtIn string, set func(*config.Cluster, string)) {
	variable := "BOOTLET_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	f.text(flag, field, fmt.Sprintf("%s (default $%s, else %s)", usage, variable, builtIn), set)
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		f.environment = append(f.environment, config.Setting{Origin: "$" + variable, Field: field, Apply: func(c *config.Cluster) { set(c, value) }})
	}
}

func (f *clusterFlags) list(flag, field, usage string, set func(*config.Cluster, []string)) {
	values := f.flags.StringSlice(flag, nil, usage)
	f.add(flag, field, func(c *config.Cluster) {
		var items []string
		for _, value := range *values {
			items = append(items, strings.TrimSpace(value))
		}
		set(c, items)
	})
}

// extraArgs is not split at commas, which a component's flags may hold.
func (f *clusterFlags) extraArgs(flag, component string, set func(*config.Cluster, []string)) {
	values := f.flags.StringArray(flag, nil, "an extra `--name=value` for the "+strings.TrimSuffix(flag, "-arg")+"; may be repeated")
	f.add(flag, component+".extraArgs", func(c *config.Cluster) { set(c, *values) })
}

func addonSwitches() map[string]config.Setting {
	return map[string]config.Setting{
		"kube-proxy":  {Origin: "--disable", Field: "kubeProxy.disabled", Apply: func(c *config.Cluster) { c.KubeProxy.Disabled = true }},
		"coredns":     {Origin: "--disable", Field: "coreDNS.disabled", Apply: func(c *config.Cluster) { c.CoreDNS.Disabled = true }},
		"pod-network": {Origin: "--disable", Field: "podNetwork.disabled", Apply: func(c *config.Cluster) { c.PodNetwork.Disabled = true }},
	}
}

func addonNames() []string { return slices.Sorted(maps.Keys(addonSwitches())) }

func labelsOf(texts []string) map[string]string {
	labels := map[string]string{}
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		labels[key] = value
	}
	return labels
}

func taintsOf(texts []string) []corev1.Taint {
	var taints []corev1.Taint
	for _, text := range texts {
		label, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(label, "=")
		taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return taints
}
