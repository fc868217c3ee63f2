package allowlist

import (
	"errors"
	"regexp"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

const dockerHub = "docker.io"

// repositoryOf returns the full name under which a container runtime pulls image, without tag and digest.
func repositoryOf(image string) (repository string, ok bool) {
	host, path := splitHost(untagged(image))
	if host == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return host + "/" + path, isWellFormed(host + "/" + path)
}

// prefixesOf returns the repository prefixes that one entry of the file's images field allows.
func prefixesOf(entry string) ([]string, error) {
	// In an image's name a lone word is a repository. Here it may be a whole registry.
	if !strings.Contains(entry, "/") && isHost(entry) && isWellFormed(strings.ToLower(entry)) {
		entry += "/"
	}
	if untagged(entry) != entry {
		return nil, errors.New("it has a tag or digest, which would restrict nothing; name only the repository, and pin binaries with checksums")
	}
	host, path := splitHost(entry)
	prefix := strings.TrimSuffix(host+"/"+path, "/")
	switch {
	case entry == "" || !isWellFormed(prefix):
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

// splitHost splits a repository into its registry and its path, by the rules of container runtimes. go-containerregistry's name
// package differs: it does not take a first element with capitals, as in Registry/kubelet, for a host.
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

// isHost reports whether the first element of an image name is a registry's host and not a Docker Hub account.
func isHost(word string) bool {
	return word == "localhost" || strings.ContainsAny(word, ".:") || word != strings.ToLower(word)
}

// isWellFormed reports whether name is a host followed by plain path elements. It refuses "..", which could escape a prefix.
func isWellFormed(name string) bool {
	return regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:\d+)?(/[a-z0-9][a-z0-9._-]*)*$`).MatchString(name)
}
