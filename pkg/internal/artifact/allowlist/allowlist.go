// Package allowlist decides which kubelets a host may run: by where they come from, and by architecture.
package allowlist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// File is where a host's administrator restricts kubelets. Nothing in the cluster writes it.
const File = "/etc/bootlet/kubelet-sources.yaml"

const maxFileSize = 64 << 10

// rulesFile is the YAML format of File.
type rulesFile struct {
	Images    []string `json:"images"`
	Releases  bool     `json:"releases"`
	Checksums []string `json:"checksums"`
}

// Rules is what a host allows. The zero value allows everything.
type Rules struct {
	// path is empty where there is no file.
	path string
	// loadErr is why the file could not be read. Every check then returns it.
	loadErr error

	prefixes  []string
	releases  bool
	checksums []string
}

// Load reads the rules at path. A missing file allows everything. On an error, the returned Rules refuse everything with that error.
func Load(path string) (Rules, error) {
	// Lstat, so that a dangling symlink counts as unreadable rules and not as a missing file.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return Rules{}, nil
	}
	rules, err := readRules(path)
	if err != nil {
		err = hint.Wrap(err).Fix("this host refuses every kubelet until that file is fixed or removed")
		return Rules{path: path, loadErr: err}, err
	}
	return rules, nil
}

// readRules parses the file, and reports all its problems at once, each with its line.
func readRules(path string) (Rules, error) {
	text, err := fsutil.ReadText(path, maxFileSize)
	if err != nil {
		return Rules{}, err
	}
	var d rulesFile
	problems, err := strictyaml.Decode(text, &d)
	if problem, ok := errors.AsType[strictyaml.Problem](err); ok {
		problems = append(problems, problem)
	} else if err != nil {
		return Rules{}, fmt.Errorf("%s: %w", path, err)
	}

	lines := strictyaml.Lines(text)
	refuse := func(field string, i int, message string) {
		item := fmt.Sprintf("%s[%d]", field, i)
		if !slices.ContainsFunc(problems, func(p strictyaml.Problem) bool { return p.Path == item }) {
			problems = append(problems, strictyaml.Problem{Line: lines[item], Path: item, Message: message})
		}
	}
	rules := Rules{path: path, releases: d.Releases}
	for i, entry := range d.Images {
		prefixes, err := prefixesOf(entry)
		if err != nil {
			refuse("images", i, err.Error())
		}
		rules.prefixes = append(rules.prefixes, prefixes...)
	}
	for i, entry := range d.Checksums {
		sha := strings.ToLower(entry)
		if !store.IsDigest(sha) {
			refuse("checksums", i, "not a SHA-256; write the 64 hex digits that sha256sum prints for the binary")
		}
		rules.checksums = append(rules.checksums, sha)
	}

	var errs []error
	for _, problem := range problems {
		errs = append(errs, fmt.Errorf("%s:%d: %w", path, problem.Line, problem))
	}
	return rules, errors.Join(errs...)
}

// CheckImage returns an error unless a kubelet may be taken from this image.
func (r Rules) CheckImage(image string) error {
	if r.path == "" || r.loadErr != nil {
		return r.loadErr
	}
	repository, ok := repositoryOf(image)
	if !ok {
		return hint.Errorf("%s does not allow %.200q, which is no image name", r.path, image).
			Fix("use an image from a repository under its field images")
	}
	if slices.ContainsFunc(r.prefixes, func(prefix string) bool { return strings.HasPrefix(repository+"/", prefix+"/") }) {
		return nil
	}
	return hint.Errorf("%s does not allow kubelets from the image %s", r.path, image).
		Fix("add %s to images in that file, or use an image that it lists", repository)
}

// CheckRelease returns an error unless kubelets may be downloaded from the control plane or the release URL.
func (r Rules) CheckRelease() error {
	if r.path == "" || r.loadErr != nil || r.releases {
		return r.loadErr
	}
	return hint.Errorf("%s does not allow kubelets to be downloaded by version", r.path).
		Fix("set releases: true in that file, or use an image that it lists")
}

// CheckBinary returns an error unless the kubelet with this SHA-256 may run, wherever it came from.
func (r Rules) CheckBinary(sha string) error {
	if len(r.checksums) == 0 || slices.Contains(r.checksums, strings.ToLower(sha)) {
		return r.loadErr
	}
	return hint.Errorf("%s does not allow the kubelet with SHA-256 %s", r.path, sha).
		Fix("add it to checksums in that file, or use a kubelet that it lists")
}

// CheckDownload returns an error unless the allowlist at path allows downloading the binary with this SHA-256.
func CheckDownload(path, sha string) error {
	rules, err := Load(path)
	if err != nil {
		return err
	}
	return errors.Join(rules.CheckRelease(), rules.CheckBinary(sha))
}
