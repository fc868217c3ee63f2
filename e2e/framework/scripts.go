//go:build e2e

package framework

const (
	// AssetDir is bootlet's default asset directory.
	AssetDir = "/var/lib/bootlet/assets"
	// KubectlAsNode begins a kubectl command that uses the node's own credential, and therefore its API proxy.
	KubectlAsNode = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf --request-timeout 2s "
	// SetRestrictedLabel is a script in which a node gives itself a restricted label. It succeeds only if the API server runs
	// without NodeRestriction.
	SetRestrictedLabel = KubectlAsNode + "label node $(hostname) node-restriction.kubernetes.io/trusted=yes"
	// ListStaticPods is a script that lists the static pod manifests. A checkpoint has one while it runs.
	ListStaticPods = "ls /etc/kubernetes/manifests"
	// ListInstalledFiles is a script that lists the files of bootlet and Kubernetes. It prints nothing on a blank host.
	ListInstalledFiles = `find /etc/kubernetes /var/lib/{bootlet,kubelet,etcd} /opt/bootlet /run/bootlet ` +
		`/etc/systemd/system/{bootlet*,kubelet*} -type f 2>/dev/null || true`
	// ListControlPlaneKeys is a script that lists the files that hold a private key other than the kubelet's own.
	ListControlPlaneKeys = `grep -rlE 'BEGIN .*PRIVATE KEY|client-key-data|secret:' /etc/kubernetes /{var/lib,run}/bootlet /opt/bootlet/spare \
	--binary-files=without-match -s || true`
	// ListEtcdMembers is a script that prints the names of etcd's voting members, and "learner" for each of the others.
	ListEtcdMembers = `kubectl -n kube-system exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt \
	--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key member list |
	awk -F', ' '{ print ($6 == "true" ? "learner" : $3) }' | sort | xargs`
	// DamageState is a script that damages every state file, each in a different way. It stops the agent first, so that nothing is
	// repaired before the next boot.
	DamageState = `systemctl stop bootlet; cd /var/lib/bootlet
		: >node.json; rm seat.json; sed -i 's/1\.34/1.43/' kubelet.json
		truncate -s 100 checkpoints/kube-apiserver.json; rm checkpoints/kube-scheduler.json
		head -c 4096 /dev/urandom >checkpoints/kube-controller-manager.json
		for kubelet in store/*/kubelet; do head -c 1000000 $kubelet >cut; chmod +x cut; mv cut $kubelet; done; sync`
	// CompareStateCopies is a script that succeeds if each state file equals its spare copy. It leaves the shell in the spare
	// directory.
	CompareStateCopies = "cd /opt/bootlet/spare; " +
		"for file in node.json api-servers.json kubelet.json seat.json checkpoints/kube-*.json store/*/kubelet; " +
		"do cmp $file /var/lib/bootlet/$file; done"
)

// AddFlag returns a script that appends a flag to the command of a control-plane DaemonSet.
func AddFlag(name, flag string) string {
	return "kubectl -n kube-system patch ds " + name + ` --type json ` +
		`-p '[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"` + flag + `"}]'`
}
