//go:build e2e

package framework

const (
	// KubeletPID expands to the PID of the kubelet that has the seat. It picks the oldest process of that name, because a child
	// that the kubelet has just forked has the same name.
	KubeletPID = "$(pgrep -xo kubelet)"
	// PodRunnerPID expands to the PID of the runner in the kubelet pod.
	PodRunnerPID = "$(pgrep -f '^/opt/bootlet/bin/bootlet internal pod-kubelet')"
	// SystemRunnerPID expands to the main PID of kubelet.service, which is the system kubelet's runner.
	SystemRunnerPID = "$(systemctl show -P MainPID kubelet)"
	// AgentPID expands to the PID of the agent.
	AgentPID = "$(systemctl show -P MainPID bootlet)"
	// ProxyPID expands to the PID of the API proxy.
	ProxyPID = "$(systemctl show -P MainPID bootlet-proxy)"
)
