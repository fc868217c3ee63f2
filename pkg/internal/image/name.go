package image

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// Name is a repository and a tag.
type Name struct{ tag name.Tag }

// ParseName reads an image's name. One without a tag gets the version's.
func ParseName(text, version string) (Name, error) {
	if strings.Contains(text, "@") {
		// What stands before the @ may be a password, so it is not shown.
		return Name{}, errors.New("the image's name has a digest or credentials in it\ngive only a repository and a tag")
	}
	tag, err := name.NewTag(text, name.WithDefaultTag("v"+version))
	// The library lets through names that registries and container runtimes refuse.
	const word = `[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*`
	if err != nil || !regexp.MustCompile(`^`+word+`(/`+word+`)*:\w[\w.-]*$`).MatchString(tag.RepositoryStr()+":"+tag.TagStr()) {
		return Name{}, fmt.Errorf("%.200q is not an image's name\nwrite it like registry.example.com/kubelet:v%s, in lower case and with no scheme", text, version)
	}
	return Name{tag}, nil
}

// String is the full name, as container runtimes spell it.
func (n Name) String() string {
	if n.tag.RegistryStr() == name.DefaultRegistry {
		return "docker.io/" + n.tag.RepositoryStr() + ":" + n.tag.TagStr()
	}
	return n.tag.Name()
}
