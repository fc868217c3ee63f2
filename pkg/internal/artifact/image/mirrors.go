package image

import (
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Mirrors maps a registry to the URL from which its images are fetched instead. The key "" stands for every registry.
type Mirrors map[string]*url.URL

// ParseMirrors reads entries of the form [REGISTRY=]URL.
func ParseMirrors(entries []string) (Mirrors, error) {
	mirrors := Mirrors{}
	for _, entry := range entries {
		from, to, named := strings.Cut(entry, "=")
		if !named {
			from, to = "", entry
		}
		mirror, err := url.Parse(strings.TrimSpace(to))
		registry, registryErr := name.NewRegistry(strings.TrimSpace(from), name.StrictValidation)
		isHTTP := err == nil && (mirror.Scheme == "http" || mirror.Scheme == "https")
		if !isHTTP || mirror.Host == "" || mirror.User != nil || mirror.RawQuery != "" || named && registryErr != nil {
			// The entry is not shown: it may hold a password.
			return nil, hint.Errorf("a mirror is [REGISTRY=]URL, and its credentials come from 'docker login'").
				Fix("write it like registry.k8s.io=https://mirror.example.com")
		}
		if named {
			from = registry.RegistryStr()
		}
		if mirrors[from] != nil {
			return nil, hint.Errorf("%s and %s are mirrors of the same registry", mirrors[from], mirror).Fix("give one")
		}
		mirrors[from] = mirror
	}
	return mirrors, nil
}

// repositoryFor returns the repository from which to fetch own's images, and whether plain HTTP is allowed there.
func (m Mirrors) repositoryFor(own name.Repository) (repository name.Repository, insecure bool, err error) {
	for _, registry := range []string{own.RegistryStr(), ""} {
		if mirror := m[registry]; mirror != nil {
			host, err := name.NewRegistry(mirror.Host)
			return host.Repo(strings.TrimPrefix(path.Join(mirror.Path, own.RepositoryStr()), "/")), mirror.Scheme == "http", err
		}
	}
	return own, false, nil
}
