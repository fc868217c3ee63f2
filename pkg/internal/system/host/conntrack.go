package host

import "strconv"

// conntrackSysctls returns the settings that give the connection table the size and the timeouts that kube-proxy has by default.
// It leaves out a size that is larger already, and a timeout that someone has changed.
//
// bootlet sets them, and not kube-proxy, which exits where the kernel refuses, as it does in a container.
func (k kernel) conntrackSysctls(cores int) (settings []sysctl) {
	const prefix = "net/netfilter/nf_conntrack_"
	add := func(name string, value int, replaces func(present int) bool) {
		if present, err := strconv.Atoi(k.read("/proc/sys/" + prefix + name)); err == nil && (present == value || replaces(present)) {
			settings = append(settings, sysctl{key: prefix + name, value: strconv.Itoa(value), optional: true})
		}
	}
	size := max(32768*cores, 131072)
	add("buckets", size/4, func(present int) bool { return present < size/4 })
	add("max", size, func(present int) bool { return present < size })
	add("tcp_timeout_established", 24*3600, func(present int) bool { return present == 5*24*3600 })
	add("tcp_timeout_close_wait", 3600, func(present int) bool { return present == 60 })
	return settings
}
