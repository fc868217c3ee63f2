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
	var c Cluster
	f, err := read(path, &c)
	if err = cmp.Or(err, JoinProblems(f.mistakes())); err != nil {
		return Cluster{}, err
	}
	return c, nil
}

// file is what reading a Cluster file shows, beside its values.
type file struct {
	path    string
	lines   map[string]int
	refused []strictyaml.Problem
}

// read sets the fields of c that the file gives rightly. The error is for a file that cannot be read at all.
func read(path string, c *Cluster) (file, error) {
	data, err := fsutil.ReadText(path, MaxSize)
	if err != nil {
		return file{}, err
	}
	refused, err := strictyaml.Decode(data, c)
	if problem, ok := errors.AsType[strictyaml.Problem](err); ok {
		return file{}, file{path: path}.at(problem)
	} else if err != nil {
		return file{}, fmt.Errorf("%s: %w", path, err)
	}
	f := file{path, strictyaml.Lines(data), refused}
	if c.APIVersion != APIVersion || c.Kind != Kind {
		wrongType := strictyaml.Problem{Line: 1, Message: fmt.Sprintf(
			`not a Cluster file; begin it with the lines "apiVersion: %s" and "kind: %s"`, APIVersion, Kind)}
		// In another tool's file every field is unknown, and a list of them is no help.
		if len(f.lines) == 0 || cmp.Or(c.Kind, Kind) != Kind {
			return file{}, f.at(wrongType)
		}
		f.refused = append([]strictyaml.Problem{wrongType}, refused...)
	}
	if f.lines["backups.every"] > 0 && givesZeroBackupPeriod(data) {
		c.Backups.Disabled = true
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return file{}, err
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

func (f file) at(problem strictyaml.Problem) error {
	return fmt.Errorf("%s:%d: %w", f.path, problem.Line, problem)
}

func (f file) mistakes() []error {
	var errs []error
	for _, problem := range f.refused {
		// Quotes alone would not mend 1.34, which YAML reads as a number.
		if problem.Path == "kubernetesVersion" && problem.WrongType {
			problem.Message = "expected a full version; give all three numbers, such as " + versions.DefaultVersion()
		}
		errs = append(errs, f.at(problem))
	}
	return errs
}
