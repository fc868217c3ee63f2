#!/bin/bash
# A registry's storage with the images of upstream's conformance tests. Those that upstream takes from Alpine or Docker Hub are made
# of Debian's packages, with the files that the tests look for.
set -euo pipefail

sources=$(cd hack/tools/conformance && go list -m -f '{{.Dir}}' k8s.io/kubernetes)/test/images
. hack/parts/images.sh

# The packages are unpacked over a copy of the nodes' tree, from which borrow takes their programs.
cp -a "$debian" tree
mkdir -p debs/partial
apt-get install -qq --download-only --no-install-recommends -o "Dir::State::status=$debian/var/lib/dpkg/status" \
	-o "Dir::Cache::archives=$PWD/debs" -o APT::Sandbox::User=root \
	busybox bind9-dnsutils netcat-openbsd apache2-bin nginx >/dev/null
for package in debs/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x -C tree --keep-directory-symlink
done
debian=$PWD/tree

# publish NAME ARG... pushes an image under each repository and tag by which the tests ask for it.
"$PARTS/conformance/e2e.test" --list-images >wanted
publish() {
	local name
	for name in $(sed -n "s|^registry.k8s.io/\(\(.*/\)\?$1:.*\)|\1|p" wanted | sort -u); do
		push -name "$name" "${@:2}"
	done
}

borrow /bin/busybox
busybox
install -d layer/{root,home,var/run,var/tmp,var/www,usr/bin}
ln -s /bin/env layer/usr/bin/env
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' | install -D -m 644 /dev/stdin layer/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >layer/etc/group
seal accounts
shell=(base.tar busybox.tar accounts.tar)
# The shell of Debian's busybox drops variables with names such as data-1, which that of upstream's image passes on. So the tests
# that print their environment get it from env itself. Others expect that shell's own messages.
borrow /bin/bash
install -m 755 /dev/stdin layer/bin/sh <<'END'
#!/bin/bash
[[ $* != "-c env" ]] || exec env
exec -a "$0" /bin/busybox "$@"
END
seal bash
publish busybox -cmd sh "${shell[@]}" bash.tar
publish nonroot -cmd sh -user 1234 "${shell[@]}"

borrow /usr/bin/{dig,curl,getent} /bin/{bash,nc.openbsd,ip,ss}
ln -s /bin/nc.openbsd layer/usr/bin/nc
seal tools
publish jessie-dnsutils -cmd bash "${shell[@]}" tools.tar

put "$PARTS/conformance/agnhost" /agnhost
put "$PARTS/coredns/coredns" /coredns
ln -s agnhost layer/agnhost-2
install -d layer/uploads
install -m 644 "$sources"/agnhost/porter/localhost.{crt,key} layer/
seal agnhost
agnhost=("${shell[@]}" tools.tar agnhost.tar)
publish agnhost -entrypoint /agnhost -cmd pause "${agnhost[@]}"
for name in nautilus kitten; do
	install -D -m 644 -t layer "$sources/$name"/html/*
	seal $name
	publish $name -entrypoint /agnhost -cmd test-webserver "${agnhost[@]}" $name.tar
done

install -D -m 6755 "$PARTS/conformance/nonewprivs" layer/usr/local/bin/nnp
seal nonewprivs
publish nonewprivs -cmd nnp "${shell[@]}" nonewprivs.tar

put "$PARTS/conformance/sample-apiserver" /sample-apiserver
seal sample-apiserver
publish sample-apiserver -entrypoint /sample-apiserver base.tar sample-apiserver.tar

put "$PARTS/etcd/server" /usr/local/bin/etcd
seal etcd
publish etcd base.tar etcd.tar

modules=(mpm_event authz_core dir)
borrow /usr/sbin/apache2 $(printf '/usr/lib/apache2/modules/mod_%s.so\n' "${modules[@]}")
echo '<html><body><h1>It works!</h1></body></html>' | install -D -m 644 /dev/stdin layer/usr/local/apache2/htdocs/index.html
{
	for module in "${modules[@]}"; do echo "LoadModule ${module}_module /usr/lib/apache2/modules/mod_$module.so"; done
	printf '%s\n' 'ServerRoot /usr/local/apache2' 'DocumentRoot htdocs' 'ServerName localhost' 'Listen 80' 'User nobody' 'Group nogroup' \
		'PidFile /tmp/httpd.pid' 'ErrorLog /proc/self/fd/2'
} >layer/usr/local/apache2/httpd.conf
seal httpd
publish httpd -cmd 'apache2 -DFOREGROUND -f /usr/local/apache2/httpd.conf' "${shell[@]}" tools.tar httpd.tar

borrow /usr/sbin/nginx
install -d layer/{etc/nginx,var/lib/nginx,var/log/nginx,run}
echo 'Welcome to nginx!' | install -D -m 644 /dev/stdin layer/usr/share/nginx/html/index.html
echo 'daemon off; events {} http { server { listen 80; root /usr/share/nginx/html; } }' >layer/etc/nginx/nginx.conf
seal nginx
publish nginx -cmd nginx "${shell[@]}" nginx.tar
