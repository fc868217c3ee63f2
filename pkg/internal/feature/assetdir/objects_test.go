package assetdir

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestObjectsAreThoseOfTheDirectory(t *testing.T) {
	cluster := testCluster(t)
	dir := rendered(t, cluster)
	inMemory, err := manifest.Objects(cluster, read(t, dir, TLSDir+"/ca.crt"))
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
