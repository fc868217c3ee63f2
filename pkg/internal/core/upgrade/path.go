// Package upgrade decides what a change of version or of settings takes: the versions to go through,
// the settings that may change, and what becomes of each live object. It never talks to a cluster.
package upgrade

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Path lists the versions to go through, one minor at a time. It ends in to, and none has a leading "v".
// A version in via replaces the usual release of a minor on the way.
func Path(from, to string, via []string) ([]string, error) {
	path, err := versionsOnPath(from, to, via)
	if err != nil {
		return nil, fmt.Errorf("cannot go from %.40s to %.40s: %w", from, to, err)
	}
	return path, nil
}

// versionsOnPath is Path, without the two versions in its error.
func versionsOnPath(from, to string, via []string) ([]string, error) {
	start, startErr := versions.ForVersion(from)
	end, endErr := versions.ForVersion(to)
	if err := errors.Join(startErr, endErr); err != nil {
		return nil, err
	}
	releases := versions.Releases()
	first, last := indexOfMinor(start, releases), indexOfMinor(end, releases)
	if last < first {
		return nil, hint.Errorf("a cluster cannot go back to an earlier minor").
			Fix("choose %s or later, or recover from a backup that was taken on %s", start.Minor, end.Minor)
	}
	between := releases[min(first+1, last):last]
	if err := applyVia(between, via); err != nil {
		return nil, err
	}
	var path []string
	for _, release := range between {
		path = append(path, release.Kubernetes)
	}
	return append(path, end.Kubernetes), nil
}

// applyVia replaces releases in between with the versions in via that have the same minor.
func applyVia(between []versions.Release, via []string) error {
	var problems []error
	chosen := map[string]string{}
	for _, version := range via {
		release, err := versions.ForVersion(version)
		place, earlier := indexOfMinor(release, between), chosen[release.Minor]
		switch {
		case err != nil:
			problems = append(problems, err)
		case place < 0:
			problems = append(problems, hint.Errorf("%s is not on the way", release.Kubernetes).
				Fix("go only through releases of the minors in between"))
		case earlier != "" && earlier != release.Kubernetes:
			problems = append(problems, hint.Errorf("%s and %s are of the same minor", earlier, release.Kubernetes).Fix("go through one of them"))
		default:
			between[place], chosen[release.Minor] = release, release.Kubernetes
		}
	}
	return errors.Join(problems...)
}

// indexOfMinor returns the index of the release that has the same minor, or -1.
func indexOfMinor(release versions.Release, among []versions.Release) int {
	return slices.IndexFunc(among, func(other versions.Release) bool { return other.Minor == release.Minor })
}
