// Package checks lists the health checks by name, and compares their results. Package health runs them.
package checks

import "github.com/bootlet/bootlet/pkg/internal/api/nodestate"

// Name identifies a check in reports, in metrics and in the annotation names.ExpectedFailuresAnnotation. It never changes.
type Name string

// Tier says where and when a check runs.
type Tier string

// The tiers.
const (
	// OnHost checks run in each node's agent, all the time.
	OnHost Tier = "host"
	// InPod checks run in a probe pod: in a kubelet's trial and probation, and in up, join, recover and diagnose.
	InPod Tier = "pod"
	// OnAPIServer checks run against a new API server, on its private port.
	OnAPIServer Tier = "kube-apiserver"
	// OnLeader checks run against a new controller manager or scheduler.
	OnLeader Tier = "leader"
	// OnAddon checks run against a new pod of kube-proxy or CoreDNS.
	OnAddon Tier = "add-on"
)

// The checks. docs/health.md describes each.
const (
	Service       Name = "service"
	DNS           Name = "dns"
	PodNetwork    Name = "pod-network"
	Etcd          Name = "etcd"
	EtcdSpace     Name = "etcd-space"
	EtcdDisk      Name = "etcd-disk"
	EtcdLag       Name = "etcd-lag"
	Objects       Name = "objects"
	CNIConfig     Name = "cni-config"
	NetworkPolicy Name = "network-policy"

	PodStart     Name = "pod-start"
	PodDNS       Name = "pod-dns"
	PodService   Name = "pod-service"
	PodProcesses Name = "pod-processes"
	PodFiles     Name = "pod-files"
	PodLogs      Name = "pod-logs"
	PodResolver  Name = "pod-resolver"

	Secrets         Name = "secrets"
	Tokens          Name = "tokens"
	NodeAccess      Name = "node-access"
	Authorization   Name = "authorization"
	NodeRestriction Name = "node-restriction"
	PodAdmission    Name = "pod-admission"
	PodSecurity     Name = "pod-security"
	KubeletAccess   Name = "kubelet-access"
	APIs            Name = "apis"
	ExtensionAPIs   Name = "extension-apis"
	JoinDiscovery   Name = "join-discovery"

	Controllers    Name = "controllers"
	Deployments    Name = "deployments"
	ReplicaSets    Name = "replica-sets"
	StatefulSets   Name = "stateful-sets"
	Jobs           Name = "jobs"
	EndpointSlices Name = "endpoint-slices"
	Garbage        Name = "garbage"
	Certificates   Name = "certificates"
	NodeSelectors  Name = "node-selectors"

	KubeProxy Name = "kube-proxy"
	CoreDNS   Name = "coredns"
)

// Names returns the checks of a tier, in the order in which they are shown.
func (t Tier) Names() []Name {
	return map[Tier][]Name{
		OnHost: {Service, DNS, PodNetwork, Etcd, EtcdSpace, EtcdDisk, EtcdLag, Objects, CNIConfig, NetworkPolicy},
		InPod:  {PodStart, PodDNS, PodService, PodProcesses, PodFiles, PodLogs, PodResolver},
		OnAPIServer: {
			Secrets, Tokens, NodeAccess, Authorization, NodeRestriction, PodAdmission, PodSecurity, KubeletAccess, APIs, ExtensionAPIs,
			JoinDiscovery,
		},
		OnLeader: {Controllers, Deployments, ReplicaSets, StatefulSets, Jobs, EndpointSlices, Garbage, Certificates, NodeSelectors},
		OnAddon:  {KubeProxy, CoreDNS},
	}[t]
}

// Fix returns what a user should do when this check fails outside a trial.
func (n Name) Fix() string {
	switch n {
	case Service, PodService:
		return "see DaemonSet kube-system/kube-proxy and its logs; 'bootlet recover' makes a deleted one again"
	case DNS, PodDNS:
		return "see the Deployment and the ConfigMap kube-system/coredns, and the Service kube-system/kube-dns"
	case PodNetwork:
		return "let the nodes' firewalls, and the network between them, pass the pods' addresses or UDP port 10272, at the links' full MTU"
	case Etcd:
		return "run 'bootlet diagnose' on that node"
	case EtcdSpace:
		return "raise etcd's --quota-backend-bytes, or delete objects that are no longer needed while etcd takes writes"
	case EtcdDisk, EtcdLag:
		return "give " + nodestate.EtcdDataDir + " a faster disk, or move other load off that disk and its network"
	case CNIConfig:
		return "to change to that network, set podNetwork.disabled with 'bootlet upgrade --config'; otherwise uninstall it and remove that file"
	case NetworkPolicy:
		return "see DaemonSet kube-system/kube-network-policies, which needs a profile; if another program enforces policies, " +
			"set networkPolicy.disabled"
	case Objects:
		return "run 'bootlet recover' on a control-plane node"
	}
	return "see the kubelet's config with 'bootlet kubelet config show', and its log with 'journalctl -u kubelet'"
}
