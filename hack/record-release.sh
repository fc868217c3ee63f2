#!/bin/bash
# record-release.sh DIR: runs bin/bootlet in the lab, and copies all that it stores or prints as JSON into DIR.
# Later releases open those files in their unit tests. It needs root and `make lab`.
set -euo pipefail
mkdir -p "$1"
out=$(realpath "$1")
cd "$(dirname "$0")/.."
trap 'bin/lab delete cp-1 worker-1 kubeadm-1' EXIT

on() { bin/lab exec "$1" -- bash -e -o pipefail -c "$2"; }

# save NODE FILE SCRIPT keeps what a script prints.
save() {
	mkdir -p "$(dirname "$out/$2")"
	on "$1" "$3" >"$out/$2"
	test -s "$out/$2"
}

# output NODE NAME COMMAND keeps a command's JSON. Exit status 1 is a finding, and no failure.
output() { save "$1" "output/$2.json" "bootlet $3 -o json || [ \$? = 1 ]"; }

objects() { save cp-1 "objects/$1.json" "kubectl get $2 -o json"; }

# watch_state NODE keeps the last version of each state file, since some last only as long as a step.
watch_state() {
	on "$1" 'cat >/root/watch.sh; mkdir -p /root/seen; systemd-run -q bash /root/watch.sh' <<'END'
while sleep 0.3; do
	find /run/bootlet /var/lib/bootlet /etc/kubernetes/next-ca \( -name assets -o -name replaced -o -name store -o -name recovery -o -name ipam -o -name rehearsed \) -prune -o \
		-type f -size +0 -size -500k ! -name '.*' -exec cp -u --parents -t /root/seen {} + 2>/dev/null
done
END
}

# copy NODE FROM TO PATH... copies paths below a directory of the node.
copy() {
	mkdir -p "$out/$3"
	on "$1" "cd $2; tar -c --warning=no-file-changed ${*:4} || [ \$? = 1 ]" | tar -x --no-same-owner -C "$out/$3"
}

bin/lab create --preloaded cp-1 worker-1
watch_state cp-1
{
	cat e2e/framework/testdata/quick-trials.yaml
	echo 'name: released'
	echo 'extraSANs: [api.example.com]'
	echo 'node: {labels: {example.com/rack: r1}}'
	echo 'backups: {every: 1h, keep: 3}'
	echo 'apiServer: {extraArgs: [--event-ttl=2h], extraVolumes: [{name: audit, hostPath: /var/log}]}'
} | on cp-1 'cat >/root/cluster.yaml'
output cp-1 preflight preflight
on cp-1 'bootlet up --config /root/cluster.yaml'
copy cp-1 /var/lib/bootlet . assets
output cp-1 token-create 'token create --description workers'
on cp-1 'bootlet token create --control-plane' >"$out/control-plane-join.txt"
on worker-1 "$(on cp-1 'bootlet token create')"
copy worker-1 / worker var/lib/bootlet/{node,bootstrap,api-servers}.json
on cp-1 'kubectl apply -f -' <e2e/framework/testdata/keeper.yaml

on cp-1 'echo "maxPods: 90" >/root/kubelet.yaml'
output cp-1 kubelet-config-diff 'kubelet config diff -f /root/kubelet.yaml'
on cp-1 'bootlet kubelet config apply -f /root/kubelet.yaml'
output cp-1 kubelet-config-show 'kubelet config show worker-1'
output cp-1 kubelet-upgrade 'kubelet upgrade 1.34.0 --dry-run'
on cp-1 'bootlet kubelet upgrade 1.34.0 --drain always --no-wait
	timeout 120 sh -c "until kubectl get nodes -o json >/root/cordoned.json && grep -q bootlet.io/cordoned /root/cordoned.json; do sleep 0.2; done"'
save cp-1 objects/nodes-in-a-drain.json 'cat /root/cordoned.json'
objects kubelet-pods 'pods -n kube-system -l k8s-app=kubelet'
on cp-1 'bootlet kubelet status --wait; bootlet status --wait'

on cp-1 '{ cat /root/cluster.yaml; echo "scheduler: {extraArgs: [--v=1]}"; } >/root/next.yaml'
output cp-1 upgrade-plan 'upgrade --config /root/next.yaml --dry-run'
output cp-1 upgrade 'upgrade --config /root/next.yaml --yes'
on cp-1 '{ cat $(command -v bootlet); echo other; } >/root/other; chmod +x /root/other; bootlet upgrade --bootlet /root/other --yes; bootlet status --wait'

output cp-1 backup-save 'backup save /root/backup.tar'
output cp-1 backup-verify 'backup verify /root/backup.tar'
save cp-1 backup.tar.gz 'gzip -9 </root/backup.tar'
output cp-1 bundle-create 'bundle create /var/tmp/bundle.tar --mirror http://registry.lab.test:5000 --disable network-policy'
output cp-1 bundle-verify 'bundle verify /var/tmp/bundle.tar'
save cp-1 bundle/bundle.json 'tar -xOf /var/tmp/bundle.tar bundle.json'
save cp-1 bundle/SHA256SUMS 'tar -xOf /var/tmp/bundle.tar SHA256SUMS'
output cp-1 image-build 'image build 1.34.3 --file /var/tmp/image.tar'
for command in version status diagnose 'certs check' 'kubelet status' 'node list' 'node policy' 'token list' 'operation list' 'operation status'; do
	output cp-1 "${command// /-}" "$command"
done

# The rotation stops once it has made its keys, and so leaves an Operation that is under way.
on cp-1 'bootlet certs rotate-ca --yes --step; bootlet operation step; bootlet operation step --no-wait
	timeout 60 sh -c "until kubectl get nodesteps -o json >/root/steps.json && grep -q NewAuthorities /root/steps.json; do :; done"
	timeout 60 sh -c "until test -e /root/seen/etc/kubernetes/next-ca/keys.json; do sleep 0.2; done"'
save cp-1 objects/nodesteps.json 'cat /root/steps.json'
objects operations operations
objects nodes nodes
objects configmaps 'configmaps -n kube-system'
objects public-configmaps 'configmaps -n kube-public'
objects secrets 'secrets -n kube-system'
objects daemonsets 'daemonsets -n kube-system'
on cp-1 'bootlet operation abort'
on cp-1 'bootlet node remove worker-1 --yes'
objects admission-policies validatingadmissionpolicies
on cp-1 'bootlet recover --yes'
copy cp-1 /root/seen control-plane .
bin/lab delete cp-1 worker-1

bin/lab create --preloaded kubeadm-1
on kubeadm-1 "$(cat hack/lab/kubeadm-install.sh)"
on kubeadm-1 'kubeadm init --config kubeadm.yaml --skip-phases addon/coredns >/dev/null'
output kubeadm-1 adopt adopt
copy kubeadm-1 / adopted var/lib/bootlet/{node,kubelet}.json
output kubeadm-1 eject eject
