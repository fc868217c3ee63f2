#!/bin/bash
# registry.sh VERSION...: the registry's storage, with every image under its
# official name, paths, entrypoint and user.
set -euo pipefail

table=$PWD/assets/versions.yaml
. hack/parts/images.sh

# tags REPOSITORY lists the tags that the lab's kubeadm releases ask for, and bootlet's own for etcd. One build is used for all.
for version; do
	kubeadm=$PARTS/kubernetes-$version/kubeadm
	[[ ! -e $kubeadm ]] || "$kubeadm" config images list --kubernetes-version "$version"
	awk -v minor="\"${version%.*}\"" '$2 == "minor:" { found = $3 == minor } found && $1 == "etcd:" { print "/etcd:" $2 }' "$table"
done >wanted
tags() { sed -n "s|.*/$1:||p" wanted | sort -u; }

borrow /usr/sbin/{xtables-nft-multi,nft} /etc/protocols $(cd "$debian" && printf '/%s\n' usr/lib/x86_64-linux-gnu/xtables/*)
for name in ip{,6}tables{,-save,-restore}; do
	ln -s xtables-nft-multi "layer/usr/sbin/$name"
done
seal iptables

busybox
push -name busybox:1 -cmd sh base.tar busybox.tar

put "$PARTS/pause/pause" /pause
seal pause
# 3.6 and 3.8 are those that the containerd of Debian 12 and 13 asks for.
for tag in $(tags pause) 3.6 3.8; do
	push -name "pause:$tag" -entrypoint /pause -user 65535:65535 pause.tar
done

put "$PARTS/etcd/server" /usr/local/bin/etcd
put "$PARTS/etcd/etcdctl" /usr/local/bin/etcdctl
put "$PARTS/etcd/etcdutl" /usr/local/bin/etcdutl
seal etcd
for tag in $(tags etcd); do
	push -name "etcd:$tag" base.tar etcd.tar
done

for tag in $(tags coredns); do
	part=coredns
	[[ $tag != v1.14.* ]] || part=coredns-1.14
	put "$PARTS/$part/$part" /coredns
	setcap cap_net_bind_service=+ep layer/coredns
	seal coredns
	# Mirrors of the official registry often drop the directory.
	for name in coredns/coredns coredns; do
		push -name "$name:$tag" -entrypoint /coredns -user nonroot:nonroot base.tar coredns.tar
	done
done

for version; do
	release=$PARTS/kubernetes-$version
	put "$release/kubelet" /usr/local/bin/kubelet
	seal kubelet
	push -name "kubelet:$version" -entrypoint /usr/local/bin/kubelet base.tar kubelet.tar

	[[ -e $release/kube-apiserver ]] || continue
	put "$release/kube-log-runner" /go-runner
	seal runner
	for name in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
		layers=(base.tar runner.tar)
		[[ $name != kube-proxy ]] || layers+=(iptables.tar)
		put "$release/$name" /usr/local/bin/$name
		[[ $name != kube-apiserver ]] || setcap cap_net_bind_service=+ep layer/usr/local/bin/$name
		seal $name
		push -name "$name:v$version" -entrypoint /go-runner "${layers[@]}" $name.tar
	done
done
