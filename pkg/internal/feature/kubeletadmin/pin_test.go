package kubeletadmin

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

func TestPinReplacesAKubeletsImageButNoPause(t *testing.T) {
	const mirrored = "mirror.test/pause:3.10"
	for image, want := range map[string]string{mirrored: mirrored, "own.test/kubelet:v1.33.0": pause} {
		set := newCluster(t, "a").now().daemonSet(names.Kubelet)
		container := rollout.KubeletContainer(&set.Spec.Template.Spec)
		container.Image = image
		rollout.PinVersion(set, pause, "1.34.1", map[string]string{"arm64": sumOf("arm64")})
		rollout.PinVersion(set, pause, "v1.34.3", map[string]string{"amd64": sumOf("amd64")})
		if container.Image != want || rollout.VersionOf(set) != "1.34.3" ||
			rollout.EnvValue(container, rollout.ChecksumVariable("amd64")) != sumOf("amd64") ||
			rollout.EnvValue(container, rollout.ChecksumVariable("arm64")) != "" {
			t.Errorf("%s becomes %+v", image, container)
		}
	}
}

func TestRolloutProgress(t *testing.T) {
	c := newCluster(t, "a", "b", "c", "pooled")
	c.add(newPoolDaemonSet(c.now().daemonSet(names.Kubelet), "gpu"))
	c.joinPool("pooled", "gpu")
	expect := func(wantDone bool, wantDetail, wantFailure string) {
		t.Helper()
		done, detail, failed, err := RolloutProgress(t.Context(), c.api)
		if err != nil || done != wantDone || !strings.Contains(detail, wantDetail) ||
			(failed == nil) != (wantFailure == "") || failed != nil && !strings.Contains(failed.Error(), wantFailure) {
			t.Fatalf("got %v, %q, %v, %v", done, detail, failed, err)
		}
	}
	expect(true, "done on 3 of 3 nodes", "")

	c.editSet(func(set *appsv1.DaemonSet) { rollout.PinVersion(set, pause, "1.34.3", nil); set.Generation++ })
	expect(false, "done on 0 of 3 nodes; a: Waiting for its new pod", "")

	c.roll("a")
	c.kill("c")
	c.deliver("b")
	c.reportProgress("b", rollout.Progress{Failure: "it crashed"})
	expect(false, "done on 1 of 3 nodes", "the rollout failed on b")

	c.roll("b")
	expect(true, "done on 2 of 3 nodes; away: c", "")

	if err := c.api.AppsV1().DaemonSets(names.Namespace).Delete(t.Context(), names.Kubelet, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	expect(false, "", "has been deleted")

	c.api.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("down") })
	if done, _, failed, err := RolloutProgress(t.Context(), c.api); done || failed != nil || err == nil {
		t.Errorf("with the API down: %v, %v, %v", done, failed, err)
	}
}
