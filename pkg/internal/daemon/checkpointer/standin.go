package checkpointer

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
)

// A static pod's name ends in a tag: the beginning of its snapshot's digest, then letters that are new
// at each start. A kubelet starts no static pod while it is not done with another of that name,
// and that takes for ever with no API, or two minutes if the other was removed as the kubelet started.
const (
	digestLength = 6
	tagLength    = digestLength + 4
)

// strangeRevision stands for a static pod that is in place, and is of no stored revision.
const strangeRevision = "unknown"

func newTag(s podcopy.Copy) string {
	return s.Digest[:digestLength] + strings.ToLower(rand.Text()[:tagLength-digestLength])
}

func isOf(tag string, s podcopy.Copy) bool {
	return strings.HasPrefix(tag, s.Digest[:digestLength])
}

// tagOf takes a pod's name as the kubelet gives it, and is empty unless that is one of this DaemonSet's stand-ins.
func (d *daemonSet) tagOf(podName string) string {
	rest, ok := strings.CutPrefix(podName, d.name+"-checkpoint-")
	if !ok || len(rest) < tagLength || rest[tagLength:] != "-"+d.Settings.Name {
		return ""
	}
	return rest[:tagLength]
}

// active is the revision whose static pod is in place, if any.
func (d *daemonSet) active() string {
	if d.tag == "" {
		return ""
	}
	return cmp.Or(d.revisionOf(d.tag), strangeRevision)
}

func (d *daemonSet) revisionOf(tag string) string {
	for revision, s := range d.stored.All() {
		if isOf(tag, s) {
			return revision
		}
	}
	return ""
}

func (d *daemonSet) manifestPath() string {
	return filepath.Join(nodestate.StaticPodDir, d.name+"-checkpoint.yaml")
}

// findTag is that of the static pod which an earlier agent left in place.
func (d *daemonSet) findTag() string {
	manifest, err := os.ReadFile(d.manifestPath())
	if err != nil {
		return ""
	}
	var pod corev1.Pod
	_ = yaml.Unmarshal(manifest, &pod) // a damaged one is of no revision, and so is replaced
	return cmp.Or(d.tagOf(pod.Name+"-"+d.Settings.Name), strangeRevision)
}

// activate puts a revision's static pod in place, with its volumes, or with no revision takes it away.
func (d *daemonSet) activate(revision string) error {
	if revision == "" {
		return d.retire()
	}
	kept, ok := d.stored.Snapshots[revision]
	if !ok {
		return nil // it could not be saved, or is a static pod that outlived its state
	}
	// Volumes that no start has proven get one try.
	if proven := d.stored.AsStarted; proven != nil && revision == d.stored.Ledger.Current.Revision {
		if isOf(d.tag, *proven) || isOf(d.tag, kept) && d.hasExited(kept) {
			kept = *proven
		}
	}
	tag := d.tag
	if !isOf(tag, kept) {
		tag = newTag(kept)
	}
	pod, err := kept.Materialize(volumeRoot)
	if err != nil {
		return err
	}
	pod.Name += "-" + tag
	manifest, err := manifest.MarshalStaticPod(pod, d.Settings.Name)
	if err != nil {
		return err
	}
	if err := staticpod.Write(d.manifestPath(), manifest, d.warn); err != nil {
		return fmt.Errorf("start the checkpoint: %w", err)
	}
	if tag != d.tag {
		d.Log.Info("a checkpoint stands in", "name", d.name, "revision", revision)
	}
	d.tag = tag
	return nil
}

func (d *daemonSet) retire() error {
	if d.tag == "" {
		return nil
	}
	if err := staticpod.Remove(d.manifestPath(), d.warn); err != nil {
		return err
	}
	d.Log.Info("retired a checkpoint's static pod", "name", d.name)
	d.tag = ""
	return nil
}

func (d *daemonSet) warn(warning string) { d.Log.Warn(warning) }

// hasExited reports whether one of the lasting containers of the static pod in place has ended.
func (d *daemonSet) hasExited(s podcopy.Copy) bool {
	return slices.ContainsFunc(d.containers, func(c cri.Container) bool {
		return c.Exited && d.tagOf(c.PodName) == d.tag &&
			slices.ContainsFunc(s.Pod.Spec.Containers, func(lasting corev1.Container) bool { return lasting.Name == c.Name })
	})
}
