package entrypoint

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// maxKeyedFile is the largest file whose content is part of a key.
const maxKeyedFile = 1 << 20

// testKey returns a hash of all that a test start proves: the program, its arguments and the files that they name.
func (c command) testKey() (string, error) {
	program, err := os.Stat(c.path)
	if err != nil {
		return "", err
	}
	// The size and build information identify the program, since hashing 100 MB would delay every start.
	identity := fmt.Appendf(nil, "%s %d\n", c.component, program.Size())
	if build, err := buildinfo.ReadFile(c.path); err == nil {
		identity = fmt.Appendln(identity, build)
	}
	args := cmdline.WithoutShutdownDelay(c.args)
	identity = fmt.Appendf(identity, "%q\n", args)
	for name, value := range cmdline.Flags(args).All() {
		if name == "audit-log-path" { // an output, which grows
			continue
		}
		for _, path := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ':' }) {
			if content, ok := readSmallFile(path); ok {
				identity = fmt.Appendf(identity, "%q %x\n", path, sha256.Sum256(content))
			}
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(identity)), nil
}

// readSmallFile returns the content at path, if that is the absolute path of a regular file of at most maxKeyedFile bytes.
func readSmallFile(path string) ([]byte, bool) {
	if !filepath.IsAbs(path) {
		return nil, false
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxKeyedFile {
		return nil, false
	}
	content, err := os.ReadFile(path)
	return content, err == nil
}
