//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubeProxy         = "kube-proxy"
	coreDNS           = "coredns"
	kubeletConfig     = "kubelet config"
	kubeletFlags      = "kubelet flags"
)

// change is an edit of one component, as a user makes it.
type change struct {
	component, name, script string
}

func configChange(config string) change {
	return change{kubeletConfig, config, setConfig("kubelet-cluster", config)}
}

func kubeletFlag(flag string) change {
	return change{kubeletFlags, flag, framework.SetKubeletArg(flag)}
}

func addedFlag(component, flag string) change {
	return change{component, flag, framework.AddFlag(component, flag)}
}

// replacedFlag gives another value to a flag of the API server that takes a list, to which addedFlag would only add.
func replacedFlag(flag string) change {
	name, _, _ := strings.Cut(flag, "=")
	return change{apiServer, flag, replaceInDaemonSet(apiServer, `"`+name+`=[^"]*"`, `"`+flag+`"`)}
}

// schedulerProfile gives the scheduler a config file with one profile.
func schedulerProfile(name, profile string) change {
	config := "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n" +
		"clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}\nprofiles: [" + profile + "]"
	const patch = `[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"--config='$file'"},` +
		`{"op":"add","path":"/spec/template/spec/containers/0/volumeMounts/-","value":{"name":"profile","mountPath":"'$file'"}},` +
		`{"op":"add","path":"/spec/template/spec/volumes/-","value":{"name":"profile","hostPath":{"path":"'$file'"}}}]`
	return change{scheduler, name, fmt.Sprintf("file=$(mktemp /etc/kubernetes/profile-XXXX); echo '%s' >$file; "+
		"kubectl -n kube-system patch ds kube-scheduler --type json -p '%s'", config, patch)}
}

// addonConfig edits an add-on's ConfigMap with a sed script, in which a line break of a value is \\n.
func addonConfig(addon, name, sed string) change {
	return change{addon, name, fmt.Sprintf("kubectl -n kube-system get configmap %s -o json | sed '%s' | kubectl replace -f -", addon, sed)}
}

// addonPod patches the pod spec of an add-on.
func addonPod(addon, name, spec string) change {
	return change{addon, name, fmt.Sprintf(`kubectl -n kube-system patch %s -p '{"spec":{"template":{"spec":%s}}}'`, workloadOf(addon), spec)}
}

func workloadOf(addon string) string {
	if addon == coreDNS {
		return "deployment/coredns"
	}
	return "daemonset/" + addon
}

// intended marks a change of a DaemonSet's command as meant to fail those checks, in the same edit.
func intended(component, flag, checks string) change {
	return change{component, flag + ", as intended", fmt.Sprintf(`kubectl -n kube-system patch ds %s --type json -p '[`+
		`{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":%q},`+
		`{"op":"add","path":"/spec/template/metadata/annotations/bootlet.io~1expected-failures","value":%q}]'`, component, flag, checks)}
}

// title is the change's name as a subtest, in which a slash would begin another level.
func (c change) title() string { return c.component + " " + strings.ReplaceAll(c.name, "/", "_") }

// inUse returns a script that prints what the change edits, as it is in use. It differs once the change has taken effect.
func (c change) inUse() string {
	switch c.component {
	case kubeletConfig, kubeletFlags:
		return `for node in $(kubectl get nodes -o name | cut -d/ -f2); do ` +
			`kubectl get --raw /api/v1/nodes/$node/proxy/configz | sha256sum; done`
	case kubeProxy, coreDNS:
		return fmt.Sprintf("kubectl -n kube-system get configmap %s -o jsonpath={.data}; "+
			"kubectl -n kube-system get %s -o jsonpath={.spec.template}",
			c.component, workloadOf(c.component))
	}
	return `bootlet status | awk '$1 == "'$(hostname)'" && $2 == "` + c.component + `" { print $3 }' || true`
}

// revert returns the script with which a user takes a rejected change back. An add-on's change needs none.
func (c change) revert() string {
	switch c.component {
	case kubeletConfig:
		return "kubectl -n kube-system delete configmap kubelet-cluster"
	case kubeletFlags:
		return framework.UndoKubelet
	case kubeProxy, coreDNS:
		return "true"
	}
	return "kubectl -n kube-system rollout undo ds/" + c.component
}
