//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const indexed = "registry.lab.test/indexed"

// TestCoreAirGap makes a cluster of nodes with no image, while the registry and the file server are stopped.
func TestCoreAirGap(t *testing.T) {
	cp, worker := framework.NewNode(t, framework.WithoutImages), framework.NewNode(t, framework.WithoutImages)
	f := framework.FleetOf(cp, worker)
	digest := pushIndex(t, cp)
	current, older := cp.MakeBundle(t, lab.DefaultVersion(), "--image", indexed+":1"), cp.MakeBundle(t, "1.34.0")
	cp.CopyTo(t, worker, current)
	cp.StopServices(t, lab.Registry, lab.FileServer)

	worker.Subtest(t, "tar extracts bootlet from a bundle, and verify describes the bundle", func(t *testing.T) {
		worker.Sh(t, "tar -xf "+current+" bootlet; cmp bootlet /usr/local/bin/bootlet")
		worker.Sh(t, "./bootlet bundle verify "+current+" -o yaml >/root/holds; "+
			"grep -x \"sha256: $(sha256sum <"+current+" | cut -c-64)\" /root/holds")
	})

	cp.Subtest(t, "a damaged or mismatched bundle is refused, and the host stays blank", func(t *testing.T) {
		cp.Sh(t, "head -c 5M "+current+" >/root/short; tar -cf /root/other /etc/passwd")
		cp.ExpectRefusal(t, "bootlet up --bundle /root/short", "truncated")
		cp.ExpectRefusal(t, "bootlet up --bundle /root/other", "not a bootlet bundle")
		// This overwrites the kubelet's first byte.
		flip := "block=$(tar -tRf " + current + " | awk '$3 == \"kubelet\" { print $2 + 1 }'); " +
			"printf '%s' | dd of=" + current + " bs=512 seek=$block conv=notrunc"
		cp.Sh(t, strings.Replace(flip, "%s", "X", 1))
		cp.ExpectRefusal(t, "bootlet up --bundle "+current, "altered", "kubelet")
		cp.Sh(t, strings.Replace(flip, "%s", `\177`, 1))
		cp.ExpectRefusal(t, "bootlet up --bundle "+current+" --kubernetes-version 1.34.0", "is for Kubernetes "+lab.DefaultVersion())
		cp.ExpectRefusal(t, "bootlet up --bundle "+current+" --image-repository registry.example.com",
			"does not hold registry.example.com/pause", "registry.k8s.io")
		cp.ExpectOutput(t, "crictl images -q", "")
	})

	cp.Subtest(t, "up takes its version and everything else from the bundle", func(t *testing.T) {
		cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
		t.Log(cp.Sh(t, "BOOTLET_KUBERNETES_VERSION=1.33.4 bootlet up --config /root/cluster.yaml --bundle "+current))
		// Nothing has run this image yet. Deleting a lease with --sync garbage-collects all unreferenced content.
		cp.Sh(t, "ctr -n k8s.io leases create --id sweep; ctr -n k8s.io leases delete --sync sweep")
		cp.Sh(t, "ctr -n k8s.io images check name=="+indexed+":1 | tee /dev/stderr | grep -E ' complete .* true'")
	})

	f.Step(t, "a worker joins, and its pods find each other by name", func(t *testing.T) {
		t.Log(worker.Sh(t, cp.JoinCommand(t)+" --bundle "+current))
		worker.ExpectOutput(t, "crictl images | grep -oE 'coredns |etcd|kube-[a-z-]+' | xargs", "coredns kube-proxy")
		cp.Sh(t, framework.RunWebPod("a", cp)+"\n"+strings.Replace(framework.RunWebPod("b", worker), lab.BusyboxImage, indexed+"@"+digest, 1))
		cp.WaitForPodTraffic(t, "a", "b")
	})

	f.Step(t, "a kubelet from a bundle on one node reaches all", func(t *testing.T) {
		f.ExpectFailure(t, framework.KubeletCommand("upgrade 1.33.4 --bundle "+older), "is for Kubernetes 1.34.0, not 1.33.4")
		f.Sh(t, framework.KubeletCommand("upgrade 1.34.0 --bundle "+older))
		f.WaitForVersions(t, "1.34.0", "1.34.0")
	})
}

// pushIndex gives the registry a busybox in the shape of the official images: a Docker manifest list,
// with a compressed layer that no other image has. It returns the list's digest.
func pushIndex(t *testing.T, n *framework.Node) string {
	t.Helper()
	repository, err := name.NewRepository(n.Gateway().String()+":5000/busybox", name.Insecure)
	framework.Must(t, err)
	inLab := remote.WithTransport(&http.Transport{DialContext: n.Lab.DialContext, DisableKeepAlives: true})
	busybox, err := remote.Image(repository.Tag("1"), inLab)
	framework.Must(t, err)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return mutate.Extract(busybox), nil })
	framework.Must(t, err)
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range []string{"arm64", "amd64"} {
		config := &v1.ConfigFile{
			OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"PATH=/bin"}},
		}
		image, err := mutate.ConfigFile(empty.Image, config)
		framework.Must(t, err)
		image, err = mutate.AppendLayers(image, layer)
		framework.Must(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	framework.Must(t, remote.WriteIndex(repository.Registry.Repo("indexed").Tag("1"), index, inLab))
	digest, err := index.Digest()
	framework.Must(t, err)
	return digest.String()
}
