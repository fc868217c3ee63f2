package allowlist

import (
	"errors"
	"regexp"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

const dockerHub = "docker.io"

// repositoryOf is the full name under which a container runtime pulls image, without tag and digest.
func repositoryOf(image string) (repository string, ok bool) {
	host, path := splitHost(untagged(image))
	if host == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return host + "/" + path, wellFormed(host + "/" + path)
}

// prefixesOf gives the full names that one entry of images stands for.
func prefixesOf(entry string) ([]string, error) {
	// In an image's name a lone word is a repository. Here it may be a whole registry.
	if !strings.Contains(entry, "/") && isHost(entry) && wellFormed(strings.ToLower(entry)) {
		entry += "/"
	}
	if untagged(entry) != entry {
		return nil, errors.New("it has a tag or digest, which would restrict nothing; name only the repository, and pin binaries with checksums")
	}
	host, path := splitHost(entry)
	prefix := strings.TrimSuffix(host+"/"+path, "/")
	switch {
	case entry == "" || !wellFormed(prefix):
		return nil, errors.New("not a repository or the start of one; write it like registry.example.com/team, with no scheme or wildcard")
	case host != dockerHub || path == "" || strings.Contains(path, "/"):
		return []string{prefix}, nil
	case path == entry:
		return []string{dockerHub + "/library/" + path}, nil
	default:
		// docker.io/word is both an account and an official image.
		return []string{prefix, dockerHub + "/library/" + path}, nil
	}
}

func untagged(image string) string {
	repository, _ := names.SplitImage(image)
	return repository
}

func splitHost(name string) (host, path string) {
	host, path, found := strings.Cut(name, "/")
	switch {
	case !found || !isHost(host):
		return dockerHub, name
	case host == "index.docker.io":
		return dockerHub, path
	default:
		return strings.ToLower(host), path
	}
}

func isHost(word string) bool {
	return word == "localhost" || strings.ContainsAny(word, ".:") || word != strings.ToLower(word)
}

// wellFormed leaves no room for a path that climbs out of its prefix.
func wellFormed(name string) bool {
	return regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:\d+)?(/[a-z0-9][a-z0-9._-]*)*$`).MatchString(name)
}
