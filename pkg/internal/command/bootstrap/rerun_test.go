package bootstrap

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestASecondRunsTaintsAreAdded(t *testing.T) {
	taint := func(key, value string) corev1.Taint {
		return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
	}
	present := []corev1.Taint{taint("not-ready", ""), taint("team", "a")}
	if _, changed := withTaints(present, present[1:]); changed {
		t.Error("a taint that is there counts as a change")
	}
	got, changed := withTaints(present, []corev1.Taint{taint("team", "b"), taint("spare", "")})
	if want := []corev1.Taint{taint("not-ready", ""), taint("team", "b"), taint("spare", "")}; !changed || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnotherClustersAssetDirectoryIsRefused(t *testing.T) {
	keys := func(content string) string {
		dir := t.TempDir()
		key := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte(content)})
		if err := os.WriteFile(filepath.Join(dir, "sa.pub"), key, 0o600); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	installed := keys("before a rotation")
	testutil.NoError(t, os.Rename(installed+"/sa.pub", installed+"/sa-retired.pub"))
	testutil.NoError(t, os.Rename(keys("own")+"/sa.pub", installed+"/sa.pub"))
	for given, refused := range map[string]bool{
		keys("own"): false, keys("before a rotation"): false, t.TempDir(): false, keys("another"): true,
	} {
		if err := checkSameCluster(given, installed); (err != nil) != refused {
			t.Errorf("%s: got %v", given, err)
		}
	}
}
