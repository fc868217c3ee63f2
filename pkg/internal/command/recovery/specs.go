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

// specOrigin says where a component's spec comes from.
type specOrigin string

const (
	originBackupDaemonSet    specOrigin = "its DaemonSet in the backup"
	originCheckpoint         specOrigin = "its last good checkpoint"
	originPreviousCheckpoint specOrigin = "its checkpoint from before the last edit"
	originDaemonSet          specOrigin = "its DaemonSet or, if that is gone, the cluster's settings"
	originSettings           specOrigin = "the cluster's settings"
)

// componentSpec is the DaemonSet with which one control-plane component is to run.
type componentSpec struct {
	origin specOrigin
	set    *appsv1.DaemonSet
	// revision is the checkpoint's, and settingsImage the image that the cluster's settings name.
	revision, settingsImage string
	// imageReplaced says that the spec's own image is not available, so settingsImage is used.
	imageReplaced bool
	// fallback is the origin of the spec to try if this one fails.
	fallback specOrigin
}

// chooseSpecs sets r.specs to each component's first candidate that has not failed in this recovery.
func (r *recoverer) chooseSpecs(ctx context.Context) error {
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
	r.specs = map[string]componentSpec{}
	for _, name := range names.ControlPlane() {
		s := r.journal.nextSpec(candidateSpecs(rendered[name], held, checkpoints, r.Backup != ""))
		s.settingsImage = rendered[name].Spec.Template.Spec.Containers[0].Image
		r.specs[name] = s
	}
	return nil
}

// checkpointDir returns a directory with the backup's checkpoints, or with those that this host had before the recovery.
// done cleans it up.
func (r *recoverer) checkpointDir() (dir statefile.Dir, done func(), err error) {
	if r.Backup == "" {
		return slices.Concat(statefile.Dir{r.Node.Path(r.journal.replacedDir(), "checkpoints")}, r.Node.CheckpointDirs()), func() {}, nil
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

// liveDaemonSets lists kube-system's DaemonSets, or returns nil if no API server answers.
func (r *recoverer) liveDaemonSets(ctx context.Context) []appsv1.DaemonSet {
	client, err := kube.AdminClient(r.Node, kube.ViaProxy, queryTimeout)
	if err != nil {
		return nil
	}
	list, err := client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return list.Items
}

// needsAPI reports whether a pod refers to API objects, and so cannot run as a static pod.
func needsAPI(pod corev1.PodSpec) bool {
	fromAPI := func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.FieldRef == nil }
	return pod.ServiceAccountName != "" ||
		slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath == nil && v.EmptyDir == nil }) ||
		slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, fromAPI) })
}

// fromCheckpoint returns the rendered DaemonSet with a checkpoint's containers and volumes.
// It undoes the changes that checkpointing made to their variables and flags.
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
	shutdownDelay := slices.DeleteFunc(slices.Clone(own), func(arg string) bool { return slices.Contains(plain, arg) })
	pod.Containers[0].Command = append(pod.Containers[0].Command, shutdownDelay...)
	return set
}

// resolveImage pulls a spec's image if it is missing, and falls back to the settings' image if it cannot.
// If both are the same image, it uses the settings' name, since a checkpoint has only a digest.
func (r *recoverer) resolveImage(ctx context.Context, step *ui.Step, s componentSpec) componentSpec {
	container := &s.set.Spec.Template.Spec.Containers[0]
	id := func(name string) string {
		image, _ := r.Runtime.ImageStatus(ctx, name)
		return image.GetId()
	}
	if id(container.Image) == "" && r.PullImages(ctx, step, []string{container.Image}) != nil {
		step.Warn(fmt.Sprintf("%s is not available, so %s is used instead", container.Image, s.settingsImage))
		container.Image = s.settingsImage
		s.imageReplaced = true
	} else if id(container.Image) == id(s.settingsImage) {
		container.Image = s.settingsImage
	}
	return s
}

// candidateSpecs lists the specs of one component in the order in which to try them: the newest first, and the settings last.
// held are the DaemonSets that the cluster or the backup has.
func candidateSpecs(rendered *appsv1.DaemonSet, held []appsv1.DaemonSet, checkpoints statefile.Dir, ofBackup bool) []componentSpec {
	name, asked := rendered.Name, rendered.DeepCopy()
	i := slices.IndexFunc(held, func(set appsv1.DaemonSet) bool { return set.Name == name })
	usable := i >= 0 && len(held[i].Spec.Template.Spec.Containers) > 0 && !needsAPI(held[i].Spec.Template.Spec)
	if usable {
		asked.Spec.Template = *held[i].Spec.Template.DeepCopy()
	}

	var specs []componentSpec
	if revision, good, found := podcopy.ReadCurrent(checkpoints, name); found && len(good.Volumes) == 0 {
		// A backup may be saved before an edit has reached its node, so a leader's DaemonSet is tried first: the recovery tests it.
		// An API server's is not, since the temporary pod gets no test start, and might serve other data.
		if ofBackup && usable && name != names.APIServer {
			specs = append(specs, componentSpec{origin: originBackupDaemonSet, set: asked})
		}
		specs = append(specs, componentSpec{origin: originCheckpoint, revision: revision, set: fromCheckpoint(rendered, good.Pod)})
	} else {
		specs = append(specs, componentSpec{origin: originDaemonSet, set: asked})
	}
	if revision, good, found := podcopy.ReadLastWorking(checkpoints, name); found && len(good.Volumes) == 0 {
		specs = append(specs, componentSpec{origin: originPreviousCheckpoint, revision: revision, set: fromCheckpoint(rendered, good.Pod)})
	}
	return append(specs, componentSpec{origin: originSettings, set: rendered})
}

// fallBack records that a component's spec has failed, and reports whether another is left to try.
func (r *recoverer) fallBack(component string) bool {
	switch s := r.specs[component]; s.fallback {
	case "":
		return false
	case originSettings:
		return r.journal.fallBackToSettings(component)
	default:
		r.journal.Failed = append(r.journal.Failed, s.id())
		r.journal.Pivoted = false
		return true
	}
}

// id returns the spec's name in the journal: the component and its checkpoint's revision, which is empty for a DaemonSet's spec.
func (s componentSpec) id() string { return s.set.Name + "/" + s.revision }

// nextSpec returns the first candidate that has not failed, or else the settings.
func (j journal) nextSpec(candidates []componentSpec) componentSpec {
	left := slices.DeleteFunc(slices.Clone(candidates), func(s componentSpec) bool {
		return s.origin != originSettings && (slices.Contains(j.FromSettings, s.set.Name) || slices.Contains(j.Failed, s.id()))
	})
	if len(left) > 1 {
		left[0].fallback = left[1].origin
	}
	return left[0]
}
