package containerd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

const (
	// dropInPattern and hostsDir are containerd's usual places for additions. Those there apply beside bootlet's.
	dropInPattern = "/etc/containerd/conf.d/*.toml"
	hostsDir      = "/etc/containerd/certs.d"
	systemPath    = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Spec is all that a build of the runtime is made from.
type Spec struct {
	Versions   config.RuntimeVersions
	PauseImage string
	Registries []config.Registry
	// Proxy holds the proxy variables, as NAME=value.
	Proxy []string
	// Direct are the cluster's own ranges and domains. CNI plugins inherit the proxy, and some call the API at its Service.
	Direct []string
}

// configFile is the part of containerd's config that bootlet sets.
type configFile struct {
	Version int      `toml:"version"`
	Imports []string `toml:"imports"`
	Plugins struct {
		Images  imagesPlugin  `toml:"io.containerd.cri.v1.images"`
		Runtime runtimePlugin `toml:"io.containerd.cri.v1.runtime"`
	} `toml:"plugins"`
}

type imagesPlugin struct {
	// LocalPull is on, since the transfer service reads neither credentials from this file nor several directories of hosts.
	LocalPull bool `toml:"use_local_image_pull"`
	// Sync is on, since an image that was pulled just before a power cut would otherwise stay damaged.
	Sync   bool `toml:"image_pull_with_sync_fs"`
	Pinned struct {
		Sandbox string `toml:"sandbox"`
	} `toml:"pinned_images"`
	Registry struct {
		ConfigPath string                    `toml:"config_path"`
		Configs    map[string]registryConfig `toml:"configs,omitempty"`
	} `toml:"registry"`
}

type registryConfig struct {
	Auth struct {
		Username string `toml:"username"`
		Password string `toml:"password"`
	} `toml:"auth"`
}

type runtimePlugin struct {
	Containerd struct {
		Runtimes struct {
			Runc struct {
				Options struct{ SystemdCgroup bool } `toml:"options"`
			} `toml:"runc"`
		} `toml:"runtimes"`
	} `toml:"containerd"`
}

// files returns all files of a build but its programs, by their path in it.
func (s Spec) files() (map[string][]byte, error) {
	text, configErr := s.config()
	versions, versionsErr := json.Marshal(s.Versions)
	files := map[string][]byte{"config.toml": text, versionsFile: versions, "environment": s.environment()}
	for _, r := range s.Registries {
		if len(r.Mirrors) > 0 || r.CA != "" {
			files[path.Join("certs.d", r.Name, "hosts.toml")] = s.hostsFile(r)
		}
		if r.CA != "" {
			files[caFile(r.Name)] = []byte(r.CA)
		}
	}
	return files, errors.Join(configErr, versionsErr)
}

func caFile(registry string) string { return path.Join("certs.d", registry, "ca.crt") }

func (s Spec) config() ([]byte, error) {
	file := configFile{Version: 3, Imports: []string{dropInPattern}}
	file.Plugins.Runtime.Containerd.Runtimes.Runc.Options.SystemdCgroup = true
	images := &file.Plugins.Images
	images.LocalPull, images.Sync, images.Pinned.Sandbox = true, true, s.PauseImage
	images.Registry.ConfigPath, images.Registry.Configs = currentLink+"/certs.d:"+hostsDir, map[string]registryConfig{}
	for _, r := range s.Registries {
		if r.Username == "" {
			continue
		}
		var login registryConfig
		login.Auth.Username, login.Auth.Password = r.Username, r.Password
		// containerd looks credentials up by the host that it connects to.
		host := r.Name
		if host == "docker.io" {
			host = "registry-1.docker.io"
		}
		images.Registry.Configs[host] = login
	}
	return toml.Marshal(file)
}

// hostsFile returns a registry's hosts.toml. It is written as text, since the order of its tables is that of the attempts.
// Go's quoting is valid TOML for what a valid URL or host can hold.
func (s Spec) hostsFile(r config.Registry) []byte {
	trust := func(host string) string {
		if slices.ContainsFunc(s.Registries, func(other config.Registry) bool { return other.Name == host && other.CA != "" }) {
			return fmt.Sprintf("ca = %q\n", path.Join(currentLink, caFile(host)))
		}
		return ""
	}
	text := trust(r.Name) + "[host]\n"
	for i, mirror := range r.Mirrors {
		parsed, err := url.Parse(mirror)
		if err != nil || slices.Contains(r.Mirrors[:i], mirror) {
			continue
		}
		text += fmt.Sprintf("[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", parsed.String()) + trust(parsed.Host)
		// containerd would append /v2 to a path that has it at its start, as that of a Harbor project does.
		if strings.HasPrefix(parsed.Path, "/v2/") {
			text += "override_path = true\n"
		}
	}
	return []byte(text)
}

// environment returns the unit's EnvironmentFile. Its PATH lets containerd find the shim, and the shim find runc.
func (s Spec) environment() []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	variables := map[string]string{"PATH": currentLink + "/bin:" + systemPath}
	for _, variable := range s.Proxy {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	if len(s.Proxy) > 0 {
		variables["NO_PROXY"] = strings.Trim(variables["NO_PROXY"]+","+strings.Join(s.Direct, ","), ",")
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		text = fmt.Appendf(text, "%s=\"%s\"\n", name, escape.Replace(variables[name]))
	}
	return text
}
