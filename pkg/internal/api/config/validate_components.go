package config

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// EtcdPrefix returns the path below which the API server keeps its keys in etcd.
func (c Cluster) EtcdPrefix() string {
	if prefix, given := cmdline.Flags(c.APIServer.ExtraArgs).Get("etcd-prefix"); given {
		return path.Join("/", prefix)
	}
	return "/registry"
}

// EtcdVersion returns the version of the cluster's own etcd, such as 3.6.5.
func (c Cluster) EtcdVersion() string {
	release, _ := versions.ForVersion(c.KubernetesVersion) // a valid cluster's version is known
	return cmp.Or(c.Etcd.Version, strings.TrimSuffix(release.Etcd, "-0"))
}

// IsDisabled reports whether the cluster leaves out kube-proxy or CoreDNS, by the name of its workload.
func (c Cluster) IsDisabled(addon string) bool {
	return addon == names.KubeProxy && c.KubeProxy.Disabled || addon == names.CoreDNS && c.CoreDNS.Disabled
}

// ContainerPath returns the path at which the volume is mounted in the container.
func (v Volume) ContainerPath() string { return path.Clean(cmp.Or(v.MountPath, v.HostPath)) }

func (c Cluster) checkComponents(p *problems) {
	// A new revision's health is checked on the port that it shares with the previous revision.
	ports := []string{"secure-port", "permit-port-sharing"}
	c.APIServer.check(p, "apiServer", ports)
	c.ControllerManager.check(p, "controllerManager", ports)
	c.Scheduler.check(p, "scheduler", ports)
	c.Etcd.check(p, "etcd", []string{"data-dir"})
	c.Etcd.checkExternal(p)
	if version := c.Etcd.Version; version != "" && !regexp.MustCompile(`^3\.(5\.(2[1-9]|[3-9]\d)|6\.(0|[1-9]\d?))$`).MatchString(version) {
		p.add("etcd.version", "%q is not supported; give a full version of 3.6, or of 3.5 from 3.5.21 on", version)
	}

	checkFlags(p, "kubelet.extraArgs", c.Kubelet.ExtraArgs, nil)
	p.addAll("kubelet.extraArgs", kubeletconfig.CheckArgs(c.Kubelet.ExtraArgs))
	p.addAll("kubelet.config", kubeletconfig.CheckConfig(c.Kubelet.Config))
	c.KubeProxy.check(p)
}

func (c Component) check(p *problems, component string, reservedFlags []string) {
	checkFlags(p, component+".extraArgs", c.ExtraArgs, reservedFlags)
	named, mounted := map[string]bool{}, map[string]bool{}
	for i, volume := range c.ExtraVolumes {
		field := itemPath(component+".extraVolumes", i)
		if len(validation.IsDNS1123Label(volume.Name)) > 0 {
			p.add(field+".name", "%q is not a valid name; use at most 63 lower-case letters, digits and \"-\"", volume.Name)
		}
		checkVolumePath(p, field+".hostPath", volume.HostPath)
		if volume.MountPath != "" {
			checkVolumePath(p, field+".mountPath", volume.MountPath)
		}
		if named[volume.Name] || mounted[volume.ContainerPath()] {
			p.add(field, "an earlier volume has the same name or mount path; give each its own")
		}
		named[volume.Name], mounted[volume.ContainerPath()] = true, true
	}
}

func checkVolumePath(p *problems, field, text string) {
	if !path.IsAbs(text) || !isOneLine(text) || slices.Contains(strings.Split(text, "/"), "..") {
		p.add(field, "%q is not a usable path; begin it with \"/\", and use no \"..\"", text)
	}
}

// checkFlags checks that each of args is a flag, and not a reserved one. Messages leave out values, which may be secrets.
func checkFlags(p *problems, field string, args, reserved []string) {
	flag := regexp.MustCompile(`^--[A-Za-z0-9][\w.-]*(=|$)`)
	for i, arg := range args {
		if !flag.MatchString(arg) || !isOneLine(arg) {
			p.add(itemPath(field, i), "not a flag; write each as one item on one line, --name=value or --name")
		} else if name := cmdline.FlagName(arg); slices.Contains(reserved, name) {
			p.add(itemPath(field, i), "bootlet relies on its own --%s; remove it", name)
		}
	}
}

func isOneLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (e Etcd) checkExternal(p *problems) {
	if e.External == nil {
		return
	}
	if len(e.ExtraArgs)+len(e.ExtraVolumes)+len(e.Version) > 0 {
		p.add("etcd", "version, extraArgs and extraVolumes do nothing to an external etcd; remove them")
	}
	if len(e.External.Endpoints) == 0 {
		p.add("etcd.external.endpoints", "missing; list at least one, like https://etcd.example.com:2379")
	}
	for i, endpoint := range e.External.Endpoints {
		checkURL(p, itemPath("etcd.external.endpoints", i), endpoint, "https")
	}
	if e.External.CAFile == "" || e.External.CertFile == "" || e.External.KeyFile == "" {
		p.add("etcd.external", "etcd is reached over mutual TLS; set caFile, certFile and keyFile")
	}
}

func (k KubeProxy) check(p *problems) {
	if len(k.Config) == 0 {
		return
	}
	const field = "kubeProxy.config"
	var parsed proxyv1alpha1.KubeProxyConfiguration
	found, err := strictyaml.Decode(k.Config, &parsed)
	p.addAll(field, err)
	for _, problem := range found {
		p.addAll(field, problem)
	}
	const kind = "KubeProxyConfiguration"
	version := proxyv1alpha1.SchemeGroupVersion.String()
	if cmp.Or(parsed.Kind, kind) != kind || cmp.Or(parsed.APIVersion, version) != version {
		p.add(field, "not a %s of %s; remove its apiVersion and kind", kind, version)
	}
	if !slices.Contains([]proxyv1alpha1.ProxyMode{"", "iptables", "ipvs", "nftables"}, parsed.Mode) {
		p.add(field, "mode: %q is unknown; use iptables, ipvs or nftables", parsed.Mode)
	}
}
