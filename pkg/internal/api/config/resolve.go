package config

import (
	"fmt"
	"maps"
)

// Setting gives one field a value from outside the Cluster file.
type Setting struct {
	// Origin is the flag or variable, and Field the path in the file, as errors name them.
	Origin, Field string
	Apply         func(*Cluster)
}

// Sources are all that a Cluster is made from. Each overrides those before it.
type Sources struct {
	Host Host
	// Base is the cluster that a host joins, if it joins one.
	Base        Cluster
	Environment []Setting
	// File is the path of a Cluster file, if there is one.
	File  string
	Flags []Setting

	// Stored is the existing cluster that the sources change, if that is not Base. Check is optional. See ValidateNew for both.
	Stored *Cluster
	Check  Check
}

// Resolve merges the sources, and returns a defaulted and valid Cluster. The error lists every problem with its origin.
func (s Sources) Resolve() (Cluster, error) {
	c := s.Base
	from := origins{}
	set := func(settings []Setting) {
		for _, setting := range settings {
			setting.Apply(&c)
			maps.DeleteFunc(from, func(field, _ string) bool { return isWithinField(field, setting.Field) })
			from[setting.Field] = setting.Origin
		}
	}

	set(s.Environment)
	var f clusterFile
	if s.File != "" {
		var err error
		if f, err = readClusterFile(s.File, &c); err != nil {
			return Cluster{}, err
		}
	}
	for field, line := range f.lines {
		from[field] = fmt.Sprintf("%s:%d", s.File, line)
	}
	set(s.Flags)
	c.Default(s.Host)

	stored := s.Base
	if s.Stored != nil {
		stored = *s.Stored
	}
	// An existing cluster keeps its profile, even if that is none.
	if setDefault(&c.Profile, stored.Profile); stored.Kind == "" {
		setDefault(&c.Profile, Standard)
	}
	// A value that could not be read is left unset, and is not reported twice.
	invalid := c.problemsAsNewInput(stored, s.Check).exceptFieldsOf(f.decodeProblems)
	if err := JoinProblems(append(f.decodeErrors(), invalid.withOrigins(from)...)); err != nil {
		return Cluster{}, err
	}
	return c, nil
}
