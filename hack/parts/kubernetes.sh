#!/bin/bash
# kubernetes.sh VERSION all|kubelet: one release's binaries.
set -euo pipefail

version=$1
programs=(kubelet)
packages=("kubernetes-node=$version")
if [[ $2 == all ]]; then
	programs+=(kubeadm kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy kube-log-runner)
	packages+=("kubernetes-server=$version" "kubernetes-client=$version")
fi

cd "$OUT"
if command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$OUT/env" -c conda-forge --no-deps "${packages[@]}"
	cp "${programs[@]/#/env/bin/}" .
	rm -rf env
else
	for program in "${programs[@]}"; do
		url=https://dl.k8s.io/release/v$version/bin/linux/amd64/$program
		curl -fsSL --retry 3 -o "$program" "$url"
		echo "$(curl -fsSL --retry 3 "$url.sha256")  $program" | sha256sum --check --quiet
	done
fi
chmod 755 "${programs[@]}"
