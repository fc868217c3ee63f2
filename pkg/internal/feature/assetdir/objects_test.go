package assetdir

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestObjectsAreThoseOfTheDirectory(t *testing.T) {
	cluster := testCluster(t)
	dir := rendered(t, cluster)
	inMemory, err := Objects(cluster, read(t, dir, TLSDir+"/ca.crt"))
	testutil.NoError(t, err)
	onDisk := objects(t, dir)
	if len(inMemory) != len(onDisk) {
		t.Errorf("%d objects in memory, %d on disk", len(inMemory), len(onDisk))
	}
	for _, object := range inMemory {
		unstructured.RemoveNestedField(object.Object, "metadata", "creationTimestamp")
		if !slices.ContainsFunc(onDisk, func(o apply.Object) bool { return reflect.DeepEqual(o.Object, object.Object) }) {
			t.Errorf("%s %s is not as on disk", object.GetKind(), object.GetName())
		}
	}
}

func TestOwnFlagsAreRenderedForTheVersionsThatHaveThem(t *testing.T) {
	const old, common, recent = "--cloud-provider=external", "--v=2", "--emulation-forward-compatible"
	all := component{Flags: []string{old, common, recent}, TemporaryFlags: []string{old, common, recent}}
	for version, want := range map[string][]string{"1.32.3": {old, common}, "1.34.3": {common, recent}} {
		known, err := versions.FlagsOf(version)
		testutil.NoError(t, err)
		if got := all.within(known, names.APIServer); !slices.Equal(got.Flags, want) || !slices.Equal(got.TemporaryFlags, want) {
			t.Errorf("%s gets %+v", version, got)
		}
	}
}

func TestUsersFlagsThatTheVersionLacksAreRefused(t *testing.T) {
	cluster := testCluster(t, func(c *config.Cluster) {
		c.KubernetesVersion = "1.32.3"
		c.APIServer.ExtraArgs = []string{"--v=2", "--cloud_provider=external"}
		c.Scheduler.ExtraArgs = []string{"--feature-gates=AppArmor=true"}
		c.Kubelet.ExtraArgs = []string{"--register-schedulable"}
	})
	_, err := Objects(cluster, nil)
	testutil.NoError(t, err)
	cluster.KubernetesVersion = "1.34.3"
	_, err = Objects(cluster, nil)
	wantError(t, err, "apiServer.extraArgs[1]: kube-apiserver 1.34.3 has no --cloud-provider", "scheduler.extraArgs[0]", "kubelet.extraArgs[0]")
}
