#!/bin/bash
# The functions with which a part fills a registry's storage. Sourcing this starts the registry, and makes the layer base.tar.

debian=$PARTS/debian/root
work=$(mktemp -d)
trap 'kill ${registry:-} 2>/dev/null; rm -rf "$work"' EXIT
CGO_ENABLED=0 go build -buildvcs=false -o "$work/push-image" ./hack/cmd/push-image
cd "$work"

cat >registry.yaml <<EOF
version: 0.1
storage: {filesystem: {rootdirectory: "$OUT/storage"}}
http: {net: unix, addr: "$work/socket"}
EOF
docker-registry serve registry.yaml >"$OUT/log" 2>&1 &
registry=$!

# put SOURCE PATH adds a program to the layer in the making.
put() { install -D -m 755 "$1" "layer$2"; }

# borrow PATH... adds Debian's files, with the libraries that they load.
borrow() {
	local path
	for path in "$@" $(chroot "$debian" ldd "$@" 2>/dev/null | grep -o '/[^ ]* (' | tr -d ' (' | sort -u); do
		mkdir -p "layer$(dirname "$path")"
		chroot "$debian" cat "$path" >"layer$path"
		chmod 755 "layer$path"
	done
}

# seal NAME turns the layer into NAME.tar. It stays uncompressed: pulls are bound by CPU.
seal() {
	tar -C layer --sort=name --mtime=@0 --numeric-owner --xattrs --xattrs-include=security.capability \
		--pax-option=delete=atime,delete=ctime -cf "$1.tar" .
	rm -rf layer
}

push() { ./push-image -socket socket "$@"; }

# busybox makes the layer busybox.tar, with a link for each of its commands.
busybox() {
	local name
	put "$debian/bin/busybox" /bin/busybox
	for name in $(chroot "$debian" busybox --list | grep -vx busybox); do
		ln layer/bin/busybox "layer/bin/$name"
	done
	seal busybox
}

# Builds of Kubernetes that are not the official ones need the loader and libc.
borrow /lib/x86_64-linux-gnu/{libc.so.6,libresolv.so.2,libpthread.so.0} /etc/ssl/certs/ca-certificates.crt
install -d -m 1777 layer/tmp
printf 'root:x:0:0::/root:/sbin/nologin\nnonroot:x:65532:65532::/:/sbin/nologin\n' >layer/etc/passwd
printf 'root:x:0:\nnonroot:x:65532:\n' >layer/etc/group
seal base
