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
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
)

// clusterFlags are the flags that describe a Cluster, for the commands that create or check one.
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
	f.addNodeFlags(cmd)
	f.flags.StringVar(&f.file, "config", "", "Cluster `file`; flags override its fields")
	f.flags.StringVar(&f.assetDir, "asset-dir", nodestate.AssetDir, "`directory` of the cluster's keys and manifests")
	f.flags.StringSliceVar(&f.disabled, "disable", nil, "`parts` to leave out: "+strings.Join(disableNames(), ", "))
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json")
	_ = cmd.MarkFlagDirname("asset-dir")
	completeFlag(cmd, "disable", disableNames())

	type cluster = config.Cluster
	f.addStringWithEnv("kubernetes-version", "kubernetesVersion", "Kubernetes `version`", versions.DefaultVersion(),
		func(c *cluster, v string) { c.KubernetesVersion = v })
	f.addStringWithEnv("image-repository", "imageRepository", "`repository` of Kubernetes' images", versions.DefaultImageRepository,
		func(c *cluster, v string) { c.ImageRepository = v })
	f.addString("cluster-name", "name", "the cluster's `name` (default bootlet)", func(c *cluster, v string) { c.Name = v })
	f.addString("endpoint", "endpoint", "`host:port` at which clients reach the API (default the node's address)",
		func(c *cluster, v string) { c.Endpoint = v })
	f.addString("admission", "admission", "`policy` for hosts that join: automatic, manual or pre-registered (default automatic)",
		func(c *cluster, v string) { c.Admission = config.Admission(v) })
	f.addString("virtual-ip", "virtualIP", "an unused `address` on this link, at which a control-plane node serves the API",
		func(c *cluster, v string) { c.VirtualIP = v })
	f.addString("profile", "profile", "`name` of a set of defaults: standard or cis (default standard)",
		func(c *cluster, v string) { c.Profile = config.Profile(v) })
	f.addList("addons", "addons", "optional `add-ons` to run: "+strings.Join(config.OptionalAddons(), ", "),
		func(c *cluster, v []string) { c.Addons = v })
	completeFlag(cmd, "profile", []string{string(config.Standard), string(config.CIS)})
	completeFlag(cmd, "addons", config.OptionalAddons())
	f.addList("extra-san", "extraSANs", "more `names` and addresses for the API server's certificate",
		func(c *cluster, v []string) { c.ExtraSANs = v })
	f.addList("pod-cidr", "network.podCIDRs", "pod `ranges`, one for each address family",
		func(c *cluster, v []string) { c.Network.PodCIDRs = v })
	f.addList("service-cidr", "network.serviceCIDRs", "Service `ranges`, one for each address family",
		func(c *cluster, v []string) { c.Network.ServiceCIDRs = v })
	f.addString("dns-domain", "network.dnsDomain", "the cluster's DNS `domain` (default cluster.local)",
		func(c *cluster, v string) { c.Network.DNSDomain = v })

	f.addExtraArgs("apiserver-arg", "apiServer", func(c *cluster, v []string) { c.APIServer.ExtraArgs = v })
	f.addExtraArgs("controller-manager-arg", "controllerManager", func(c *cluster, v []string) { c.ControllerManager.ExtraArgs = v })
	f.addExtraArgs("scheduler-arg", "scheduler", func(c *cluster, v []string) { c.Scheduler.ExtraArgs = v })
	f.addExtraArgs("etcd-arg", "etcd", func(c *cluster, v []string) { c.Etcd.ExtraArgs = v })
	f.addExtraArgs("kubelet-arg", "kubelet", func(c *cluster, v []string) { c.Kubelet.ExtraArgs = v })
}

// addNodeFlags adds only the flags that may differ from host to host.
func (f *clusterFlags) addNodeFlags(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	type cluster = config.Cluster
	f.addStringWithEnv("release-url", "releaseURL", "`URL` of Kubernetes' binaries", versions.DefaultReleaseURL,
		func(c *cluster, v string) { c.ReleaseURL = v })
	f.addStringWithEnv("cni-release-url", "cniReleaseURL", "`URL` of the CNI plugins", "their own site",
		func(c *cluster, v string) { c.CNIReleaseURL = v })
	f.addStringWithEnv("containerd-release-url", "containerRuntime.containerdReleaseURL", "`URL` of containerd", "its own site",
		func(c *cluster, v string) { c.ContainerRuntime.ContainerdReleaseURL = v })
	f.addStringWithEnv("runc-release-url", "containerRuntime.runcReleaseURL", "`URL` of runc", "its own site",
		func(c *cluster, v string) { c.ContainerRuntime.RuncReleaseURL = v })
	f.addString("node-name", "node.name", "the node's `name` (default this host's)", func(c *cluster, v string) { c.Node.Name = v })
	f.addList("node-address", "node.addresses", "the node's `addresses` (default this host's)",
		func(c *cluster, v []string) { c.Node.Addresses = v })
	f.addString("runtime-socket", "node.runtimeSocket", "`path` of the container runtime's socket (default the one found)",
		func(c *cluster, v string) { c.Node.RuntimeSocket = v })
	f.addList("node-label", "node.labels", "the node's labels, as `key=value`",
		func(c *cluster, v []string) { c.Node.Labels = parseLabels(v) })
	f.addList("node-taint", "node.taints", "the node's taints, as `key[=value]:Effect`",
		func(c *cluster, v []string) { c.Node.Taints = parseTaints(v) })
}

// resolve returns the defaulted and valid Cluster that the command line describes.
// A command line with no settings means the Cluster in the asset directory, if there is one.
func (f *clusterFlags) resolve(cmd *cobra.Command) (config.Cluster, error) {
	sources, err := f.sources(cmd)
	if err != nil {
		return config.Cluster{}, usageError{err}
	}
	if f.assetDir, err = filepath.Abs(f.assetDir); err != nil {
		return config.Cluster{}, err
	}
	last, err := assetdir.LastCluster(f.assetDir)
	if f.file == "" && len(sources.Flags) == 0 && !errors.Is(err, fs.ErrNotExist) {
		return last, err
	} else if err == nil {
		// Default to the rendered version, so that the same command line means the same cluster to a newer bootlet.
		sources.Environment = slices.Insert(sources.Environment, 0, versionSetting(f.assetDir, last.KubernetesVersion))
	}
	sources.Stored = &last
	sources.Check = manifest.CheckExtraArgs
	return sources.Resolve()
}

// sources collects the settings of this host, the environment, --config and the flags that are given. Its error is wrong usage.
func (f *clusterFlags) sources(cmd *cobra.Command) (config.Sources, error) {
	var errs []error
	// An unset shell variable must not select the default cluster, or the working directory.
	for _, name := range []string{"config", "asset-dir"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			errs = append(errs, fmt.Errorf("--%s is empty: give a path", name))
		}
	}
	given := slices.DeleteFunc(slices.Clone(f.settings), func(s config.Setting) bool {
		return !cmd.Flags().Changed(strings.TrimPrefix(s.Origin, "--"))
	})
	for _, name := range f.disabled {
		if setting, known := disableSettings()[strings.TrimSpace(name)]; known {
			given = append(given, setting)
		} else {
			errs = append(errs, fmt.Errorf("--disable: %q cannot be left out: use %s", name, strings.Join(disableNames(), ", ")))
		}
	}
	return config.Sources{Host: config.DetectHost(), Environment: f.environment, File: f.file, Flags: given}, errors.Join(errs...)
}

// defaultToBundle makes a bundle's version and image repository override the environment, but not the file or the flags.
func (f *clusterFlags) defaultToBundle(b *bundle.Bundle) {
	setRepository := func(c *config.Cluster) { c.ImageRepository = b.ImageRepository }
	f.environment = append(f.environment,
		versionSetting("--bundle", b.KubernetesVersion), config.Setting{Origin: "--bundle", Field: "imageRepository", Apply: setRepository})
}

func versionSetting(origin, version string) config.Setting {
	return config.Setting{Origin: origin, Field: "kubernetesVersion", Apply: func(c *config.Cluster) { c.KubernetesVersion = version }}
}

func (f *clusterFlags) addSetting(flag, field string, apply func(*config.Cluster)) {
	f.settings = append(f.settings, config.Setting{Origin: "--" + flag, Field: field, Apply: apply})
}

// addString adds a string flag that sets a field of the Cluster.
func (f *clusterFlags) addString(flag, field, usage string, set func(*config.Cluster, string)) {
	value := f.flags.String(flag, "", usage)
	f.addSetting(flag, field, func(c *config.Cluster) { set(c, *value) })
}

// addStringWithEnv is addString for a flag whose default is the variable named after it, such as $BOOTLET_RELEASE_URL.
func (f *clusterFlags) addStringWithEnv(flag, field, usage, builtIn string, set func(*config.Cluster, string)) {
	variable := "BOOTLET_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	f.addString(flag, field, fmt.Sprintf("%s (default $%s, else %s)", usage, variable, builtIn), set)
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		apply := func(c *config.Cluster) { set(c, value) }
		f.environment = append(f.environment, config.Setting{Origin: "$" + variable, Field: field, Apply: apply})
	}
}

// addList adds a flag with comma-separated values that sets a field of the Cluster.
func (f *clusterFlags) addList(flag, field, usage string, set func(*config.Cluster, []string)) {
	values := f.flags.StringSlice(flag, nil, usage)
	f.addSetting(flag, field, func(c *config.Cluster) {
		var items []string
		for _, value := range *values {
			items = append(items, strings.TrimSpace(value))
		}
		set(c, items)
	})
}

// addExtraArgs adds a repeatable flag that sets a component's extraArgs. It is not split at commas, which those may hold.
func (f *clusterFlags) addExtraArgs(flag, component string, set func(*config.Cluster, []string)) {
	values := f.flags.StringArray(flag, nil, "an extra `--name=value` for the "+strings.TrimSuffix(flag, "-arg")+"; may be repeated")
	f.addSetting(flag, component+".extraArgs", func(c *config.Cluster) { set(c, *values) })
}

// disableSettings maps each value of --disable to the setting that disables that part.
func disableSettings() map[string]config.Setting {
	disable := func(field string, value func(*config.Cluster) *bool) config.Setting {
		return config.Setting{Origin: "--disable", Field: field + ".disabled", Apply: func(c *config.Cluster) { *value(c) = true }}
	}
	return map[string]config.Setting{
		"kube-proxy":        disable("kubeProxy", func(c *config.Cluster) *bool { return &c.KubeProxy.Disabled }),
		"coredns":           disable("coreDNS", func(c *config.Cluster) *bool { return &c.CoreDNS.Disabled }),
		"pod-network":       disable("podNetwork", func(c *config.Cluster) *bool { return &c.PodNetwork.Disabled }),
		"network-policy":    disable("networkPolicy", func(c *config.Cluster) *bool { return &c.NetworkPolicy.Disabled }),
		"firewall":          disable("firewall", func(c *config.Cluster) *bool { return &c.Firewall.Disabled }),
		"container-runtime": disable("containerRuntime", func(c *config.Cluster) *bool { return &c.ContainerRuntime.Disabled }),
	}
}

func disableNames() []string { return slices.Sorted(maps.Keys(disableSettings())) }

// parseLabels splits each key=value. The labels are validated later, with the Cluster.
func parseLabels(texts []string) map[string]string {
	labels := map[string]string{}
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		labels[key] = value
	}
	return labels
}

// parseTaints splits each key[=value]:Effect. The taints are validated later, with the Cluster.
func parseTaints(texts []string) (taints []corev1.Taint) {
	for _, text := range texts {
		label, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(label, "=")
		taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return taints
}
