package manifest

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// FuzzTextStaysText gives whatever the checks accept to the templates: the same objects must come out.
func FuzzTextStaysText(f *testing.F) {
	f.Add("name", "cluster.test", "registry.test/x", "example.com/key", "--v=2")
	f.Add("y", "no", "null", "1e3", `--a="}: {{ . }} # $(b)\`)
	objectsOf := func(t *testing.T, c config.Cluster) (found []string) {
		files, err := Files(c, []byte("ca"))
		testutil.NoError(t, err)
		for _, file := range files {
			objects, err := apply.Parse(file.Path, file.Data)
			testutil.NoError(t, err)
			for _, object := range objects {
				found = append(found, object.GetKind()+" "+object.GetName())
			}
		}
		return found
	}
	f.Fuzz(func(t *testing.T, name, domain, repository, taint, flag string) {
		plain := testCluster(t)
		c := plain
		c.Name, c.Network.DNSDomain, c.ImageRepository = name, domain, repository
		c.Node.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
		c.Kubelet.ExtraArgs = []string{flag}
		if c.Validate() != nil {
			return
		}
		if got, want := objectsOf(t, c), objectsOf(t, plain); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
