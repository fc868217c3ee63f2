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

// A static pod's name ends in a tag: the beginning of its pod copy's digest, then letters that are new at each
// start. A kubelet starts no static pod until it has cleaned up the last one of that name. That never finishes with
// no API, and takes two minutes if the last one was removed as the kubelet started.
const (
	digestLength = 6
	tagLength    = digestLength + 4
)

// unknownRevision is the revision of an active static pod that matches no stored revision.
const unknownRevision = "unknown"

// newTag returns a new tag for the name of a pod copy's static pod.
func newTag(s podcopy.Copy) string {
	return s.Digest[:digestLength] + strings.ToLower(rand.Text()[:tagLength-digestLength])
}

// isTagOf reports whether tag was made for the pod copy s.
func isTagOf(tag string, s podcopy.Copy) bool {
	return strings.HasPrefix(tag, s.Digest[:digestLength])
}

// tagOf returns the tag in a pod's name as the kubelet gives it, or "" unless the pod is one of this DaemonSet's static pods.
func (d *daemonSet) tagOf(podName string) string {
	rest, ok := strings.CutPrefix(podName, d.name+"-checkpoint-")
	if !ok || len(rest) < tagLength || rest[tagLength:] != "-"+d.Settings.Name {
		return ""
	}
	return rest[:tagLength]
}

// activeRevision returns the revision whose static pod manifest is in place, or "".
func (d *daemonSet) activeRevision() string {
	if d.tag == "" {
		return ""
	}
	return cmp.Or(d.revisionOf(d.tag), unknownRevision)
}

// revisionOf returns the stored revision that a tag was made for, or "".
func (d *daemonSet) revisionOf(tag string) string {
	for revision, s := range d.stored.All() {
		if isTagOf(tag, s) {
			return revision
		}
	}
	return ""
}

func (d *daemonSet) manifestPath() string {
	return filepath.Join(nodestate.StaticPodDir, d.name+"-checkpoint.yaml")
}

// findTag returns the tag of the static pod whose manifest an earlier agent has left, or "".
func (d *daemonSet) findTag() string {
	manifest, err := os.ReadFile(d.manifestPath())
	if err != nil {
		return ""
	}
	var pod corev1.Pod
	_ = yaml.Unmarshal(manifest, &pod) // a damaged one is of no revision, and so is replaced
	return cmp.Or(d.tagOf(pod.Name+"-"+d.Settings.Name), unknownRevision)
}

// activate writes the volumes and the static pod manifest of a revision. With no revision, it removes the manifest.
func (d *daemonSet) activate(revision string) error {
	if revision == "" {
		return d.deactivate()
	}
	kept, ok := d.stored.Copies[revision]
	if !ok {
		return nil // it could not be saved, or is a static pod that outlived its state
	}
	// Volumes that changed after the pod started get one attempt. If the static pod exits with them, it returns to
	// those that the pod started with.
	if proven := d.stored.AsStarted; proven != nil && revision == d.stored.History.Current.Revision {
		if isTagOf(d.tag, *proven) || isTagOf(d.tag, kept) && d.hasExited(kept) {
			kept = *proven
		}
	}
	tag := d.tag
	if !isTagOf(tag, kept) {
		tag = newTag(kept)
	}
	pod, err := kept.WriteVolumes(volumeRoot)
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
		d.Log.Info("started a checkpoint as a static pod", "name", d.name, "revision", revision)
	}
	d.tag = tag
	return nil
}

// deactivate removes the static pod's manifest, if there is one.
func (d *daemonSet) deactivate() error {
	if d.tag == "" {
		return nil
	}
	if err := staticpod.Remove(d.manifestPath(), d.warn); err != nil {
		return err
	}
	d.Log.Info("removed a checkpoint's static pod", "name", d.name)
	d.tag = ""
	return nil
}

func (d *daemonSet) warn(warning string) { d.Log.Warn(warning) }

// hasExited reports whether a container of the active static pod, other than an init container, has exited.
func (d *daemonSet) hasExited(s podcopy.Copy) bool {
	return slices.ContainsFunc(d.containers, func(c cri.Container) bool {
		return c.Exited && d.tagOf(c.PodName) == d.tag &&
			slices.ContainsFunc(s.Pod.Spec.Containers, func(lasting corev1.Container) bool { return lasting.Name == c.Name })
	})
}
