package host

// RuntimeSockets lists where containerd, CRI-O and cri-dockerd listen by default, the preferred one first.
func RuntimeSockets() []string {
	return []string{"/run/containerd/containerd.sock", "/run/crio/crio.sock", "/run/cri-dockerd.sock"}
}
