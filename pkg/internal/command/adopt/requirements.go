package adopt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const thenRestart = ", then run 'systemctl daemon-reload; systemctl restart kubelet'"

// effectiveSetting returns a kubelet's value of one setting: from its flag, or else its config field, or else the default.
func effectiveSetting(k nodestate.HostKubelet, flag, field, otherwise string) string {
	var fields map[string]any
	_ = json.Unmarshal(k.Config, &fields) // an unreadable config has been reported
	if value, given := cmdline.Flags(k.Flags).Get(flag); given {
		return value
	}
	if value := fields[field]; value != nil {
		return cmp.Or(fmt.Sprint(value), otherwise)
	}
	return otherwise
}

func runtimeSocket(k nodestate.HostKubelet) string {
	endpoint := effectiveSetting(k, "container-runtime-endpoint", "containerRuntimeEndpoint", host.RuntimeSockets()[0])
	return strings.TrimPrefix(endpoint, "unix://")
}

// checkRequiredSettings refuses a kubelet whose health endpoint, kubeconfig, lock or runtime socket is not what the runner
// and the agent rely on.
func checkRequiredSettings(k nodestate.HostKubelet) error {
	var problems []error
	if port := effectiveSetting(k, "healthz-port", "healthzPort", "10248"); port != "10248" {
		problems = append(problems, hint.Errorf("the kubelet's healthzPort is %s, and bootlet watches it at %s", port, nodestate.KubeletHealthz).
			Fix("set healthzPort or --healthz-port to 10248"+thenRestart))
	}
	address := effectiveSetting(k, "healthz-bind-address", "healthzBindAddress", "127.0.0.1")
	if !slices.Contains([]string{"127.0.0.1", "0.0.0.0", "::"}, address) {
		problem := hint.Errorf("the kubelet's healthzBindAddress is %s, and bootlet watches it at %s", address, nodestate.KubeletHealthz)
		problems = append(problems, problem.Fix("set healthzBindAddress or --healthz-bind-address to 127.0.0.1"+thenRestart))
	}
	if path := effectiveSetting(k, "kubeconfig", "", "not given"); filepath.Clean(path) != nodestate.KubeletKubeconfig {
		problem := hint.Errorf("the kubelet's --kubeconfig is %s, and bootlet uses the node's credential in %s",
			path, nodestate.KubeletKubeconfig)
		problems = append(problems, problem.Fix("move the file there, and name it in the flag"+thenRestart))
	}
	for _, flag := range []string{"lock-file", "exit-on-lock-contention"} {
		if cmdline.Flags(k.Flags).Has(flag) {
			problems = append(problems, hint.Errorf("the kubelet has --%s, and bootlet keeps the lock itself", flag).
				Fix("remove the flag"+thenRestart))
		}
	}
	if socket := runtimeSocket(k); !filepath.IsAbs(socket) {
		problem := hint.Errorf("the kubelet's containerRuntimeEndpoint is %s, and bootlet reaches a runtime only by its socket", socket)
		problems = append(problems, problem.Fix("set it to unix:// and a path"+thenRestart))
	}
	return errors.Join(problems...)
}

// checkDropInOrder refuses a drop-in that sets ExecStart and sorts after bootlet's, which it would override.
func (u unit) checkDropInOrder() error {
	if name := filepath.Base(u.commandFile); filepath.Ext(name) == ".conf" && name > filepath.Base(overrideDropIn) {
		return hint.Errorf("%s sets ExecStart, and would override bootlet's drop-ins", u.commandFile).
			Fix("give it a name that sorts before %s"+thenRestart, filepath.Base(overrideDropIn))
	}
	return nil
}

// checkProcess refuses a kubelet process that a runner could not start again in the same way.
func checkProcess(service systemd.Service, u unit, k kubelet) error {
	var problems []error
	pid := service.MainPID
	if program := programOf(pid); program != u.program && program != overrideBinary {
		problems = append(problems, hint.Errorf("%s starts %s, but its process is %s", nodestate.KubeletUnit, u.program, program).
			Fix("let ExecStart name the kubelet itself, with no wrapper"+thenRestart))
	}
	kubeletMounts, _ := os.Readlink(procPath(pid, "ns/mnt"))
	hostMounts, _ := os.Readlink(procPath(1, "ns/mnt"))
	if kubeletMounts != hostMounts {
		problems = append(problems, hint.Errorf("the kubelet has a mount namespace of its own, and under bootlet it would have the host's").
			Fix("remove options such as ProtectSystem or PrivateTmp from its unit"+thenRestart))
	}
	if dir, err := os.Readlink(procPath(pid, "cwd")); err == nil && dir != "/" {
		problems = append(problems, hint.Errorf("the kubelet's working directory is %s, and under bootlet it would be /", dir).
			Fix("make its paths absolute, and remove WorkingDirectory from its unit"+thenRestart))
	}
	if info, err := os.Stat(procPath(pid, "")); err == nil && info.Sys().(*syscall.Stat_t).Uid != 0 {
		problems = append(problems, hint.Errorf("the kubelet does not run as root, and under bootlet it would").
			Fix("remove User from its unit"+thenRestart))
	}
	// No kubelet has started with a config that changed since, so that config cannot be the fallback.
	for _, file := range k.configFiles {
		if info, err := os.Stat(file); err == nil && info.ModTime().After(service.Started) {
			problems = append(problems, hint.Errorf("%s has changed since the kubelet started, so the config in use is not known", file).
				Fix("run 'systemctl restart kubelet', and see that the node stays Ready"))
		}
	}
	return errors.Join(problems...)
}
