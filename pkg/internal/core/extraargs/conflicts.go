package extraargs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// checkConflicts refuses a flag with which the program would not start, given its other flags and the cluster's ranges.
func (k checker) checkConflicts(name, value string) error {
	switch {
	case (name == "authorization-mode" || strings.HasPrefix(name, "authorization-webhook-")) && k.last["authorization-config"] != "":
		return errors.New("it cannot stand beside --authorization-config; put it in that file")
	case strings.HasPrefix(name, "oidc-") && k.last["authentication-config"] != "":
		return errors.New("it cannot stand beside --authentication-config; put it in that file")
	case name == "authorization-mode":
		return k.checkAuthorizers(splitItems(name, value))
	case name == "oidc-issuer-url" && value != "" && k.last["oidc-client-id"] == "":
		return errors.New("it needs --oidc-client-id; add that")
	case name == "oidc-client-id" && value != "" && k.last["oidc-issuer-url"] == "":
		return errors.New("it needs --oidc-issuer-url; add that")
	case strings.HasPrefix(name, "node-cidr-mask-size"):
		return k.checkMaskSize(name)
	case name == "leader-elect-lease-duration", name == "leader-elect-renew-deadline", name == "leader-elect-retry-period":
		return k.checkLeaderElection()
	case k.Program == Etcd && (name == "election-timeout" || name == "heartbeat-interval"):
		return k.checkEtcdElection()
	}
	return nil
}

// checkAuthorizers refuses the Webhook and ABAC modes without the flags that name their files.
func (k checker) checkAuthorizers(modes []string) error {
	for _, needs := range [][2]string{{"Webhook", "authorization-webhook-config-file"}, {"ABAC", "authorization-policy-file"}} {
		if slices.Contains(modes, needs[0]) && k.last[needs[1]] == "" {
			return fmt.Errorf("%s needs --%s; add that", needs[0], needs[1])
		}
	}
	return nil
}

// checkMaskSize refuses a --node-cidr-mask-size flag that does not suit the IP families of the pod ranges, or another such flag.
func (k checker) checkMaskSize(name string) error {
	ranges := k.cluster.Network.PodCIDRs
	ipv6 := name == "node-cidr-mask-size-ipv6"
	switch general := name == "node-cidr-mask-size"; {
	case general && len(ranges) > 1:
		return errors.New("network.podCIDRs has two families; use --node-cidr-mask-size-ipv4 and --node-cidr-mask-size-ipv6")
	case !general && k.last["node-cidr-mask-size"] != "":
		return errors.New("it cannot stand beside --node-cidr-mask-size; keep one of them")
	case !general && len(ranges) == 1 && strings.Contains(ranges[0], ":") != ipv6:
		return errors.New("network.podCIDRs has no range of that family; remove it")
	}
	return nil
}

// checkLeaderElection refuses the leader election timings that client-go would refuse. It allows for a jitter of 20% on each retry.
func (k checker) checkLeaderElection() error {
	lease, leaseErr := time.ParseDuration(cmp.Or(k.last["leader-elect-lease-duration"], "15s"))
	renew, renewErr := time.ParseDuration(cmp.Or(k.last["leader-elect-renew-deadline"], "10s"))
	retry, retryErr := time.ParseDuration(cmp.Or(k.last["leader-elect-retry-period"], "2s"))
	// A scheduler takes from its config file what no flag gives.
	known := errors.Join(leaseErr, renewErr, retryErr) == nil && k.last["config"] == ""
	if known && (lease <= renew || renew <= retry+retry/5 || retry <= 0) {
		return fmt.Errorf("the lease duration (%s) must exceed the renew deadline (%s), and that 1.2 retry periods (%s); set them together",
			lease, renew, retry)
	}
	return nil
}

// checkEtcdElection refuses an election timeout and a heartbeat interval with which etcd would not start.
func (k checker) checkEtcdElection() error {
	const longest = 50_000
	timeout, timeoutErr := strconv.Atoi(cmp.Or(k.last["election-timeout"], "1000"))
	heartbeat, heartbeatErr := strconv.Atoi(cmp.Or(k.last["heartbeat-interval"], "100"))
	if errors.Join(timeoutErr, heartbeatErr) == nil && (heartbeat < 1 || timeout < 5*heartbeat || timeout > longest) {
		return fmt.Errorf("the election timeout (%d ms) must be from 5 heartbeat intervals (%d ms) to %d ms; set them together",
			timeout, heartbeat, longest)
	}
	return nil
}
