package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// MaxSize bounds a Cluster file.
const MaxSize = 1 << 20

// Load reads a Cluster file strictly. The result is neither defaulted nor validated.
func Load(path string) (Cluster, error) {
	c, _, err := LoadNamed(path)
	return c, err
}

// LoadNamed is Load, and also returns a function that says whether the file names a field, such as podNetwork.disabled.
func LoadNamed(path string) (c Cluster, named func(field string) bool, err error) {
	f, err := readClusterFile(path, &c)
	if err = cmp.Or(err, JoinProblems(f.decodeErrors())); err != nil {
		return Cluster{}, nil, err
	}
	return c, func(field string) bool { return f.lines[field] > 0 }, nil
}

// clusterFile describes a Cluster file that has been read: the line of each field, and the fields that could not be decoded.
type clusterFile struct {
	path           string
	lines          map[string]int
	decodeProblems []strictyaml.Problem
}

// readClusterFile sets the fields of c that the file gives valid values for. The error is for a file that cannot be read at all.
func readClusterFile(path string, c *Cluster) (clusterFile, error) {
	data, err := fsutil.ReadText(path, MaxSize)
	if err != nil {
		return clusterFile{}, err
	}
	refused, err := strictyaml.Decode(data, c)
	if problem, ok := errors.AsType[strictyaml.Problem](err); ok {
		return clusterFile{}, clusterFile{path: path}.errorAt(problem)
	} else if err != nil {
		return clusterFile{}, fmt.Errorf("%s: %w", path, err)
	}
	f := clusterFile{path, strictyaml.Lines(data), refused}
	if c.APIVersion != APIVersion || c.Kind != Kind {
		wrongType := strictyaml.Problem{Line: 1, Message: fmt.Sprintf(
			`not a Cluster file; begin it with the lines "apiVersion: %s" and "kind: %s"`, APIVersion, Kind)}
		// In another tool's file every field is unknown, and a list of them is no help.
		if len(f.lines) == 0 || cmp.Or(c.Kind, Kind) != Kind {
			return clusterFile{}, f.errorAt(wrongType)
		}
		f.decodeProblems = append([]strictyaml.Problem{wrongType}, refused...)
	}
	if f.lines["backups.every"] > 0 && givesZeroBackupPeriod(data) {
		c.Backups.Disabled = true
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return clusterFile{}, err
	}
	if etcd := c.Etcd.External; etcd != nil {
		for _, name := range []*string{&etcd.CAFile, &etcd.CertFile, &etcd.KeyFile} {
			if *name != "" && !filepath.IsAbs(*name) {
				*name = filepath.Join(dir, *name)
			}
		}
	}
	return f, nil
}

// errorAt returns problem as an error that begins with the file's path and the line.
func (f clusterFile) errorAt(problem strictyaml.Problem) error {
	return fmt.Errorf("%s:%d: %w", f.path, problem.Line, problem)
}

// decodeErrors returns an error for each field that could not be decoded.
func (f clusterFile) decodeErrors() []error {
	var errs []error
	for _, problem := range f.decodeProblems {
		// Quotes alone would not fix 1.34, which YAML reads as a number.
		if problem.Path == "kubernetesVersion" && problem.WrongType {
			problem.Message = "expected a full version; give all three numbers, such as " + versions.DefaultVersion()
		}
		errs = append(errs, f.errorAt(problem))
	}
	return errs
}
