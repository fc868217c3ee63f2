package host

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// linkDir is on every user's PATH, and no package manager writes there.
const linkDir = "/usr/local/bin"

// LinkProgram puts a program that bootlet has installed on the PATH, unless its name is taken there.
// A host whose /usr is read-only gets no link.
func LinkProgram(node nodestate.Node, program string) error {
	link := node.Path(linkDir, filepath.Base(program))
	if fsutil.Exists(link) {
		return nil
	}
	if err := fsutil.Symlink(program, link); !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

// ProgramLinks returns the paths of the links that LinkProgram has made.
func ProgramLinks(node nodestate.Node) (links []string) {
	for _, name := range []string{"ctr", "kubectl"} {
		if target, _ := os.Readlink(node.Path(linkDir, name)); strings.HasPrefix(target, nodestate.InstallDir+"/") {
			links = append(links, filepath.Join(linkDir, name))
		}
	}
	return links
}
