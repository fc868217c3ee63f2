package image

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Name is the repository and tag under which an image is pushed or archived.
type Name struct{ tag name.Tag }

// ParseName parses an image's name. A name without a tag gets the tag "v" + version.
func ParseName(text, version string) (Name, error) {
	if strings.Contains(text, "@") {
		// What stands before the @ may be a password, so it is not shown.
		return Name{}, hint.Errorf("the image's name has a digest or credentials in it").Fix("give only a repository and a tag")
	}
	tag, err := name.NewTag(text, name.WithDefaultTag("v"+version))
	if err != nil || !isWellFormed(tag.Repository, tag.TagStr()) {
		return Name{}, hint.Errorf("%.200q is not an image's name", text).
			Fix("write it like registry.example.com/kubelet:v%s, in lower case and with no scheme", version)
	}
	return Name{tag}, nil
}

// String returns the full name, as container runtimes spell it.
func (n Name) String() string { return fullName(n.tag.Repository) + ":" + n.tag.TagStr() }

// isWellFormed reports whether registries and container runtimes accept the repository and the tag. The library accepts more.
func isWellFormed(repository name.Repository, tag string) bool {
	const word = `[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*`
	return regexp.MustCompile(`^` + word + `(/` + word + `)*:\w[\w.-]*$`).MatchString(repository.RepositoryStr() + ":" + tag)
}

// fullName returns a repository's name as container runtimes spell it, which is with docker.io for Docker Hub.
func fullName(repository name.Repository) string {
	if repository.RegistryStr() == name.DefaultRegistry {
		return "docker.io/" + repository.RepositoryStr()
	}
	return repository.Name()
}

// Reference is an image to fetch, by its tag or its digest.
type Reference struct{ ref name.Reference }

// ParseReference parses an image name as it appears in a pod.
func ParseReference(text string) (Reference, error) {
	ref, err := name.ParseReference(text)
	if err != nil || !isWellFormed(ref.Context(), strings.TrimPrefix(ref.Identifier(), "sha256:")) {
		// What stands before an @ may be a password.
		if at := strings.LastIndex(text, "@"); at >= 0 {
			text = "..." + text[at:]
		}
		return Reference{}, hint.Errorf("%.200q is not an image's name", text).
			Fix("write it like registry.example.com/app:v1, in lower case and with no scheme")
	}
	return Reference{ref}, nil
}

// Repository returns the full name without tag or digest.
func (r Reference) Repository() string { return fullName(r.ref.Context()) }

// String returns the full name, as container runtimes spell it.
func (r Reference) String() string {
	if _, byDigest := r.ref.(name.Digest); byDigest {
		return r.Repository() + "@" + r.ref.Identifier()
	}
	return r.Repository() + ":" + r.ref.Identifier()
}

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
