package podcopy

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// From 1.34 a kubelet rejects a static pod that names any API object.
func TestStaticPodNeedsNoAPIAndShowsNoSecret(t *testing.T) {
	r := newRunning(t, "abcde")
	before := r.pod.DeepCopy()
	s := r.take()
	pod := s.StaticPod("/run/checkpoints")
	manifest, err := manifest.MarshalStaticPod(pod, "node-1")
	testutil.NoError(t, err)
	for _, banned := range []string{
		"s3cret", "fast", "serviceAccount", "secret", "Secret", "configMap", "projected", "downwardAPI", "envFrom", "persistentVolumeClaim",
		"ownerReferences", "resourceVersion", "k8s-app", names.CheckpointAnnotation + ":", "nodeSelector", "nodeName",
		"readinessGates", "ephemeralContainers", "Always",
	} {
		if strings.Contains(string(manifest), banned) {
			t.Errorf("the manifest has %q:\n%s", banned, manifest)
		}
	}
	for _, container := range containersOf(pod) {
		for _, mount := range container.VolumeMounts {
			if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				t.Errorf("%s mounts %s, which is no volume", container.Name, mount.Name)
			}
		}
	}
	if pod.Name != "agent-checkpoint" || pod.Labels[names.CheckpointOfLabel] != "agent" || pod.Annotations["example.com/kept"] != "yes" {
		t.Errorf("metadata: %+v", pod.ObjectMeta)
	}
	if images := s.Images(); !slices.Equal(images, []string{"agent@sha256:1", "init:1"}) {
		t.Errorf("images: %v", images)
	}
	if !reflect.DeepEqual(r.pod, before) {
		t.Error("Take changed its argument")
	}
}

func TestContainerGetsTheSameEnvironmentAndCommand(t *testing.T) {
	r := newRunning(t, "abcde")
	pod, err := r.take().WriteVolumes(t.TempDir())
	testutil.NoError(t, err)
	container := pod.Spec.Containers[0]

	// First the kubelet resolves the manifest, on a node whose address has changed. Then with-env runs.
	given := map[string]string{}
	for _, variable := range container.Env {
		given[variable.Name] = cmdline.Expand(variable.Value, given)
		if variable.ValueFrom != nil {
			given[variable.Name] = map[string]string{"status.hostIP": "192.0.2.2"}[variable.ValueFrom.FieldRef.FieldPath]
		}
	}
	content, err := os.ReadFile(hostPath(t, pod, envMount, envFile))
	testutil.NoError(t, err)
	var env cmdline.Env
	testutil.NoError(t, json.Unmarshal(content, &env))
	values := env.Resolve(func(name string) string { return given[name] })
	run := func(command []string) (argv []string) {
		for _, arg := range command[slices.Index(command, "--")+1:] {
			argv = append(argv, cmdline.Expand(cmdline.Expand(arg, given), values))
		}
		return argv
	}

	url := password + "@192.0.2.2/fast"
	for _, check := range []struct{ got, want any }{
		{values, map[string]string{
			"KUBERNETES_SERVICE_HOST": "10.96.0.1", names.ProvenEnv: "true", "CFG_MODE": "fast",
			"PASSWORD": password, "HOST": "192.0.2.2", "POD": "agent-abcde", "URL": url,
		}},
		{container.Command[:5], []string{"/.bootlet/bin/bootlet", "internal", "with-env", "/.bootlet/env/env.json", "--"}},
		{
			run(slices.Concat(container.Command, container.Args)),
			[]string{"/entrypoint", "$$", "--url=" + url, "--pod=agent-abcde", "--literal=$(URL)"},
		},
		{run(container.LivenessProbe.Exec.Command), []string{"check", "fast"}},
		{pod.Spec.InitContainers[0].Command, []string(nil)},
	} {
		if !reflect.DeepEqual(check.got, check.want) {
			t.Errorf("got  %q\nwant %q", check.got, check.want)
		}
	}
}

func TestDigestFollowsContentNotIdentity(t *testing.T) {
	first := newRunning(t, "abcde").take().Digest
	if newRunning(t, "fghij").take().Digest != first {
		t.Error("the next pod, with its own name and token, has another digest")
	}
	for name, change := range map[string]func(running){
		"a Secret":   func(r running) { r.render("secret/keys", "tls/server.key", "new", 0o440) },
		"a mode":     func(r running) { r.render("secret/keys", "tls/server.key", "s3cret key", 0o400) },
		"a variable": func(r running) { r.src.Containers["agent"].Env[2] = "CFG_MODE=slow" },
		"the spec":   func(r running) { r.pod.Spec.HostPID = true },
	} {
		r := newRunning(t, "abcde")
		change(r)
		if r.take().Digest == first {
			t.Errorf("%s changed, and the digest did not", name)
		}
	}
}

func TestSharedPortsAreNotExclusive(t *testing.T) {
	r := newRunning(t, "abcde")
	container := &r.pod.Spec.InitContainers[0]
	container.Ports, container.Command = []corev1.ContainerPort{{ContainerPort: 80}}, []string{"serve", "--shutdown-delay-duration=5s"}
	if r.take().UsesHostPorts() {
		t.Error("a port in the pod's own network is exclusive")
	}
	r.pod.Spec.HostNetwork = true
	if !r.take().UsesHostPorts() {
		t.Error("a port in the host's network is not exclusive")
	}
	r.pod.Annotations[names.HealthAnnotation] = "https://127.0.0.1:80/"
	if s := r.take(); s.UsesHostPorts() || len(s.Pod.Spec.InitContainers[0].Command) != 1 {
		t.Error("a pod that shares its port is exclusive, or delays its shutdown")
	}
}

func TestRefusalsSayWhyAndWhetherTheyLast(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(running)
		lasting bool
		want    []string
	}{
		"no owner":    {func(r running) { r.pod.OwnerReferences = nil }, true, []string{"does not belong to a DaemonSet"}},
		"a long name": {func(r running) { r.pod.OwnerReferences[0].Name = strings.Repeat("a", 64) }, true, []string{"63 characters"}},
		"all at once": {func(r running) {
			spec := &r.pod.Spec
			spec.RuntimeClassName, spec.ResourceClaims = new("kata"), []corev1.PodResourceClaim{{Name: "gpu"}}
			spec.Containers[0].VolumeMounts[0].Name = "unused"
		}, true, []string{`RuntimeClass "kata"`, "resourceClaims", `volume "unused" (persistentVolumeClaim)`}},
		"a private subPathExpr": {func(r running) {
			r.pod.Spec.Containers[0].VolumeMounts[2].SubPathExpr = "$(URL)"
		}, true, []string{"subPathExpr"}},
		"a collected init container": {func(r running) {
			r.pod.Spec.InitContainers[0].EnvFrom = r.pod.Spec.Containers[0].EnvFrom
		}, true, []string{`init container "init"`}},
		"too large": {func(r running) {
			r.render("secret/keys", "big", strings.Repeat("x", maxSize+1), 0o600)
		}, true, []string{"16 MiB"}},
		"too large once stored": {func(r running) {
			r.render("secret/keys", "big", strings.Repeat("x", maxSize*7/8), 0o600)
		}, true, []string{"16 MiB"}},
		"a volume is not there": {func(r running) {
			testutil.NoError(t, os.RemoveAll(r.volumeDir("secret/keys")))
		}, false, []string{`volume "keys"`}},
		"the runtime is silent": {func(r running) { clear(r.src.Containers) }, false, []string{`environment of container "agent"`}},
	} {
		r := newRunning(t, "abcde")
		test.change(r)
		_, err := FromPod(r.pod, r.src)
		for _, want := range test.want {
			if err == nil || IsUnsupported(err) != test.lasting || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v (lasting: %t), want %q", name, err, IsUnsupported(err), want)
			}
		}
	}
}
