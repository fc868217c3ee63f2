// Package staticpod writes and removes the manifests of static pods, and disables copies that the kubelet could run in their place.
package staticpod

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// maxManifest is the largest file that a kubelet reads as a static pod.
const maxManifest = 10 << 20

// Copy is a file that defines one of bootlet's static pods, and is not the file that bootlet keeps that pod in.
// A kubelet reads every file whose name does not begin with a dot, so it may run etcd.yaml.bak in place of etcd.yaml.
type Copy struct{ Path, Original string }

// Copies lists the files in dir that are a Copy, whether or not their originals exist.
func Copies(dir string) ([]Copy, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var copies []Copy
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		manifest, _ := fsutil.ReadFile(path, maxManifest) // what cannot be read, a kubelet does not run
		if original := originalOf(manifest); original != "" && original != entry.Name() {
			copies = append(copies, Copy{path, filepath.Join(dir, original)})
		}
	}
	return copies, nil
}

// originalOf returns the name of the file in which bootlet keeps the manifest's pod, or "" if the pod is not bootlet's.
func originalOf(manifest []byte) string {
	var pod struct {
		Kind     string
		Metadata struct {
			Name, Namespace string
			Labels          map[string]string
		}
	}
	if yaml.Unmarshal(manifest, &pod) != nil || pod.Kind != "Pod" {
		return ""
	}
	// A checkpoint's pod has another name at each start.
	of, name := pod.Metadata.Labels[names.CheckpointOfLabel], pod.Metadata.Name
	if of != "" && strings.HasPrefix(name, of+"-checkpoint-") {
		return of + "-checkpoint.yaml"
	}
	component, temporary := strings.CutPrefix(name, names.TemporaryPrefix)
	if pod.Metadata.Namespace == names.Namespace && (name == "etcd" || temporary && slices.Contains(names.ControlPlane(), component)) {
		return name + ".yaml"
	}
	return ""
}

// Write puts a manifest at path. If that changes the file, it disables the file's copies first.
func Write(path string, manifest []byte, warn func(string)) error {
	if present, _ := os.ReadFile(path); !bytes.Equal(present, manifest) {
		if err := DisableCopies(path, warn); err != nil {
			return err
		}
	}
	return fsutil.WriteFile(path, manifest, 0o600)
}

// Remove deletes the manifest at path, and disables its copies, which would keep the pod running.
func Remove(path string, warn func(string)) error {
	if err := DisableCopies(path, warn); err != nil {
		return err
	}
	return fsutil.Remove(path)
}

// DisableCopies renames each copy of the manifest at path to a name that the kubelet ignores, and reports that to warn.
// A running kubelet then stops the pod until it reads path again: at its next change, or within 20 s.
func DisableCopies(path string, warn func(string)) error {
	copies, err := Copies(filepath.Dir(path))
	if err != nil {
		return err
	}
	for _, c := range copies {
		if c.Original != path {
			continue
		}
		disabled := disabledName(c.Path)
		if err := errors.Join(os.Rename(c.Path, disabled), fsutil.SyncDir(filepath.Dir(path))); err != nil {
			return hint.Errorf("%s defines the same pod as %s: %w", c.Path, path, err).Fix("move it out of that directory")
		}
		warn(fmt.Sprintf("renamed %s to %s, since the kubelet could run it in place of %s", c.Path, filepath.Base(disabled), filepath.Base(path)))
	}
	return nil
}

// disabledName returns an unused hidden name for path, so that no earlier copy is overwritten.
func disabledName(path string) string {
	stem := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%.200s", filepath.Base(path)))
	name := stem + ".disabled"
	for n := 2; fsutil.Exists(name); n++ {
		name = fmt.Sprintf("%s.%d.disabled", stem, n)
	}
	return name
}
