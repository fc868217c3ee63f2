package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// origin says where a component's spec comes from.
type origin string

const (
	ofEdit       origin = "its DaemonSet in the backup"
	ofCheckpoint origin = "its last good checkpoint"
	ofPrevious   origin = "its checkpoint from before the last edit"
	ofDaemonSet  origin = "its DaemonSet or, if that is gone, the cluster's settings"
	ofSettings   origin = "the cluster's settings"
)

// spec is how one control-plane component is to run.
type spec struct {
	origin origin
	set    *appsv1.DaemonSet
	// revision is the checkpoint's, and rendered the image that the settings name.
	revision, rendered string
	// unavailable says that the rendered image stands in for the spec's own.
	unavailable bool
	// fallback is where the spec comes from that is tried if this one fails.
	fallback origin
}

// chooseSpecs takes for each component the first of its candidates that has not failed in this recovery.
func (r *run) chooseSpecs(ctx context.Context) error {
	rendered, err := manifest.DaemonSets(r.Cluster)
	if err != nil {
		return err
	}
	checkpoints, done, err := r.checkpointDir()
	if err != nil {
		return err
	}
	defer done()
	held := r.contents.DaemonSets
	if r.Backup == "" {
		held = r.liveDaemonSets(ctx)
	}
	r.specs = map[string]spec{}
	for _, name := range names.ControlPlane() {
		s := r.journal.nextSpec(candidateSpecs(rendered[name], held, checkpoints, r.Backup != ""))
		s.rendered = rendered[name].Spec.Template.Spec.Containers[0].Image
		r.specs[name] = s
	}
	return nil
}

// checkpointDir holds the backup's checkpoints, or those that this host had before the recovery began.
func (r *run) checkpointDir() (dir statefile.Dir, done func(), err error) {
	if r.Backup == "" {
		return slices.Concat(statefile.Dir{r.Node.Path(r.journal.asideDir(), "checkpoints")}, r.Node.CheckpointDirs()), func() {}, nil
	}
	temporary, err := os.MkdirTemp(r.Node.Path("/run"), "bootlet-recover-")
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names.ControlPlane() {
		err = errors.Join(err, os.WriteFile(filepath.Join(temporary, name+".json"), r.contents.Checkpoints[name+".json"], 0o600))
	}
	return statefile.Dir{temporary}, func() { _ = os.RemoveAll(temporary) }, err
}

// liveDaemonSets is empty where no API server answers.
func (r *run) liveDaemonSets(ctx context.Context) []appsv1.DaemonSet {
	client, err := kube.AdminClient(r.Node, kube.ViaProxy, askPatience)
	if err != nil {
		return nil
	}
	list, err := client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return list.Items
}

// needsAPI holds for a pod that cannot be a static one as it is.
func needsAPI(pod corev1.PodSpec) bool {
	return pod.ServiceAccountName != "" ||
		slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath == nil && v.EmptyDir == nil }) ||
		slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
			return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.FieldRef == nil })
		})
}

// fromCheckpoint gives the rendered DaemonSet a checkpoint's containers and volumes, and back what checkpointing took from them.
func fromCheckpoint(rendered *appsv1.DaemonSet, checkpoint *corev1.Pod) *appsv1.DaemonSet {
	set, kept := rendered.DeepCopy(), checkpoint.Spec.DeepCopy()
	pod := &set.Spec.Template.Spec
	own := pod.Containers[0].Command
	pod.Containers, pod.InitContainers, pod.Volumes = kept.Containers, kept.InitContainers, kept.Volumes
	for i := range pod.Containers {
		c := &pod.Containers[i]
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool {
			return v.Name == names.ProvenEnv || strings.HasPrefix(v.Name, "KUBERNETES_SERVICE_")
		})
	}
	plain := cmdline.WithoutShutdownDelay(own)
	pod.Containers[0].Command = append(pod.Containers[0].Command, slices.DeleteFunc(slices.Clone(own), func(arg string) bool { return slices.Contains(plain, arg) })...)
	return set
}

// settleImage keeps a spec's image only if the runtime can have it, and it is another than the settings name.
// A checkpoint knows its image by digest alone.
func (r *run) settleImage(ctx context.Context, step *ui.Step, s spec) spec {
	container := &s.set.Spec.Template.Spec.Containers[0]
	id := func(name string) string {
		image, _ := r.Runtime.ImageStatus(ctx, name)
		return image.GetId()
	}
	if id(container.Image) == "" && r.Pull(ctx, step, []string{container.Image}) != nil {
		step.Warn(fmt.Sprintf("%s is not available, so %s is used instead", container.Image, s.rendered))
		container.Image = s.rendered
		s.unavailable = true
	} else if id(container.Image) == id(s.rendered) {
		container.Image = s.rendered
	}
	return s
}

// candidateSpecs lists the specs of one component in the order in which to try them: the newest first, and the settings last.
// held are the DaemonSets that the cluster or the backup has.
func candidateSpecs(rendered *appsv1.DaemonSet, held []appsv1.DaemonSet, checkpoints statefile.Dir, ofBackup bool) []spec {
	name, asked := rendered.Name, rendered.DeepCopy()
	i := slices.IndexFunc(held, func(set appsv1.DaemonSet) bool { return set.Name == name })
	usable := i >= 0 && len(held[i].Spec.Template.Spec.Containers) > 0 && !needsAPI(held[i].Spec.Template.Spec)
	if usable {
		asked.Spec.Template = *held[i].Spec.Template.DeepCopy()
	}

	var specs []spec
	if revision, good, found := podcopy.LastGood(checkpoints, name); found && len(good.Volumes) == 0 {
		// A backup may be saved before an edit has reached its node. A leader's DaemonSet is tried first, since the recovery tests its work.
		// An API server's is not: the temporary one runs with no rehearsal, and might serve other data.
		if ofBackup && usable && name != names.APIServer {
			specs = append(specs, spec{origin: ofEdit, set: asked})
		}
		specs = append(specs, spec{origin: ofCheckpoint, revision: revision, set: fromCheckpoint(rendered, good.Pod)})
	} else {
		specs = append(specs, spec{origin: ofDaemonSet, set: asked})
	}
	if revision, good, found := podcopy.LastWorked(checkpoints, name); found && len(good.Volumes) == 0 {
		specs = append(specs, spec{origin: ofPrevious, revision: revision, set: fromCheckpoint(rendered, good.Pod)})
	}
	return append(specs, spec{origin: ofSettings, set: rendered})
}

// fallBack records that a component's spec has failed, and reports whether another is left to try.
func (r *run) fallBack(component string) bool {
	switch s := r.specs[component]; s.fallback {
	case "":
		return false
	case ofSettings:
		return r.journal.distrust(component)
	default:
		r.journal.Failed, r.journal.Pivoted = append(r.journal.Failed, s.id()), false
		return true
	}
}

// id is the component's name and its checkpoint's revision, which a spec from the DaemonSet lacks.
func (s spec) id() string { return s.set.Name + "/" + s.revision }

// nextSpec returns the first candidate that has not failed, or else the settings.
func (j journal) nextSpec(candidates []spec) spec {
	left := slices.DeleteFunc(slices.Clone(candidates), func(s spec) bool {
		return s.origin != ofSettings && (slices.Contains(j.Distrusted, s.set.Name) || slices.Contains(j.Failed, s.id()))
	})
	if len(left) > 1 {
		left[0].fallback = left[1].origin
	}
	return left[0]
}
