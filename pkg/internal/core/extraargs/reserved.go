package extraargs

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// checkReserved refuses a value other than bootlet's own for a flag that the rest of the cluster depends on.
func (k checker) checkReserved(name, value string) error {
	isOwn := slices.ContainsFunc(k.OwnFlags, func(flag string) bool { return cmdline.FlagName(flag) == name && valueOf(flag) == value })
	if why := k.whyReserved(name, value); why != "" && !isOwn {
		return errors.New(why)
	}
	return nil
}

// whyReserved returns why the user may not give a flag this value, and what to do instead. It returns "" for an allowed value.
func (k checker) whyReserved(name, value string) string {
	on, notBool := strconv.ParseBool(value)
	off := notBool == nil && !on
	switch {
	case k.Program == Etcd:
		return whyReservedInEtcd(name, off)
	case name == "service-cluster-ip-range":
		return "CoreDNS, the certificates and the other components follow network.serviceCIDRs; set that field instead"
	case name == "cluster-cidr":
		return "kube-proxy and the pod network follow network.podCIDRs; set that field instead"
	case name == "allocate-node-cidrs" && off && !k.cluster.PodNetwork.Disabled:
		return "bootlet's pod network needs each node's range; remove it, or set podNetwork.disabled"
	case name == "advertise-address":
		return "every control-plane node would advertise that one; set node.addresses or endpoint instead"
	case name == "bind-address":
		return k.whyNotBindAddress(value)
	case name == "etcd-servers", name == "etcd-cafile", name == "etcd-certfile", name == "etcd-keyfile":
		return "backups and recovery would miss the cluster's data; set etcd.external instead"
	case name == "endpoint-reconciler-type":
		return "bootlet's controller keeps the API's endpoints; remove it"
	case name == "allow-privileged" && off:
		return "the kubelet's and kube-proxy's pods are privileged; remove it, and limit other pods with Pod Security admission"
	case name == "admission-control":
		return "it cannot stand beside bootlet's --enable-admission-plugins; use that flag instead"
	case name == "service-account-signing-endpoint":
		return "it cannot stand beside bootlet's --service-account-signing-key-file; remove it"
	case name == "use-service-account-credentials" && off:
		return "the controller manager's own user lacks its controllers' rights; remove it"
	case name == "leader-elect" && off:
		return "two copies run during each rollout, and both would work; remove it"
	case name == "leader-elect-resource-name" && value != k.Program, name == "leader-elect-resource-namespace" && value != names.Namespace:
		return "bootlet watches the usual Lease to tell whether the leader works; remove it"
	case name == "controllers":
		return k.whyNotControllers(splitItems(name, value))
	case name == "runtime-config":
		return whyNotRuntimeConfig(splitItems(name, value))
	}
	return ""
}

// whyReservedInEtcd is whyReserved for etcd's flags. off says that the value is false.
func whyReservedInEtcd(name string, off bool) string {
	switch name {
	case "name", "initial-advertise-peer-urls":
		return "every member would get that one; set node.name and node.addresses instead"
	case "initial-cluster", "initial-cluster-state", "discovery", "discovery-srv", "discovery-endpoints", "discovery-token":
		return "bootlet manages etcd's members; remove it, and add one with 'bootlet join --control-plane'"
	case "force-new-cluster":
		if !off {
			return "each start would drop the other members; remove it, and use 'bootlet recover --quorum-lost'"
		}
	case "config-file":
		return "etcd would ignore all of bootlet's flags; give your settings as flags"
	}
	return ""
}

// whyNotBindAddress returns why a --bind-address is refused, or "" if it means all addresses.
func (k checker) whyNotBindAddress(value string) string {
	address, _ := netip.ParseAddr(value) // checkType reports a bad one
	switch {
	case address.IsUnspecified():
		return ""
	case k.Program == names.APIServer:
		return "bootlet reaches the API server at 127.0.0.1 and at each node's address; remove it"
	}
	return "bootlet checks its health at 127.0.0.1; use 0.0.0.0, or remove it"
}

// whyNotControllers returns why a --controllers list is refused: it turns off a controller that bootlet needs. Otherwise it returns "".
func (k checker) whyNotControllers(items []string) string {
	needed := []string{
		"daemonset-controller", "certificatesigningrequest-signing-controller", "serviceaccount-controller", "serviceaccount-token-controller",
	}
	if !k.cluster.PodNetwork.Disabled {
		needed = append(needed, "node-ipam-controller")
	}
	for _, item := range items {
		if item[0] == '-' && slices.Contains(needed, controllerName(item[1:])) {
			return "bootlet needs " + item[1:] + "; remove " + item
		}
	}
	if slices.Contains(items, "-*") {
		for _, name := range needed {
			if !slices.ContainsFunc(items, func(item string) bool { return controllerName(item) == name }) {
				return "bootlet needs " + name + "; name it too, or remove -*"
			}
		}
	}
	return ""
}

// whyNotRuntimeConfig returns why a --runtime-config is refused: it turns off an API that bootlet needs. Otherwise it returns "".
func whyNotRuntimeConfig(items []string) string {
	allOff := slices.Contains(items, "api/all=false") && !slices.Contains(items, "api/ga=true") || slices.Contains(items, "api/ga=false")
	isOn := func(api string) bool { return slices.Contains(items, api+"=true") || slices.Contains(items, api) }
	for _, api := range []string{
		"v1", "api/v1", "apps/v1", "apiextensions.k8s.io/v1", "authorization.k8s.io/v1", "certificates.k8s.io/v1", "coordination.k8s.io/v1",
		"discovery.k8s.io/v1", "rbac.authorization.k8s.io/v1",
	} {
		core := api == "v1" || api == "api/v1"
		if slices.Contains(items, api+"=false") || allOff && !isOn(api) && (!core || !isOn("v1") && !isOn("api/v1")) {
			return "bootlet needs the API " + api + "; leave it on"
		}
	}
	return ""
}
