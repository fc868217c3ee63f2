// Package nft reads and writes nftables over netlink, so that the host needs no program for it.
package nft

// The tables of the inet family that bootlet removes from a host.
const (
	// TunnelTable holds the filter of SyncTunnelFilter.
	TunnelTable = "bootlet-vxlan"
	// PolicyTable is the NetworkPolicy add-on's. It outlives that pod, and then drops the traffic of the pods that it lists.
	PolicyTable = "kube-network-policies"
)
