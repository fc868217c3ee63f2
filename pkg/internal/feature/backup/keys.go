package backup

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const maxKeyFile = 1 << 20

// Keys open encrypted backups. The zero value opens only plain ones.
type Keys struct{ Identities []age.Identity }

// LoadKeys reads identity files as age-keygen writes them.
func LoadKeys(paths ...string) (Keys, error) {
	var keys Keys
	var problems []error
	for _, path := range paths {
		problems = append(problems, eachKey(path, func(line string) error {
			identities, err := age.ParseIdentities(strings.NewReader(line))
			keys.Identities = append(keys.Identities, identities...)
			switch {
			case err == nil:
				return nil
			case strings.HasPrefix(line, "age1"):
				return hint.Errorf("that is a public key, which opens nothing").Fix("name the file that age-keygen wrote")
			}
			return hint.Errorf("not an age secret key").Fix("name a file from age-keygen, whose key begins with AGE-SECRET-KEY-")
		}))
	}
	return keys, errors.Join(problems...)
}

// LoadRecipients reads a file of age public keys.
func LoadRecipients(path string) ([]string, error) {
	var recipients []string
	err := eachKey(path, func(line string) error {
		recipients = append(recipients, line)
		_, err := config.ParseRecipient(line)
		return err
	})
	return recipients, err
}

// eachKey passes over blank lines and comments. Its errors name a line, but never repeat one.
func eachKey(path string, use func(line string) error) error {
	if strings.HasPrefix(path, "AGE-SECRET-KEY-") {
		return hint.Errorf("a secret key was given in place of a file's name").Fix("save it in a file, and name that")
	}
	text, err := fsutil.ReadText(path, maxKeyFile)
	if err != nil {
		return err
	}
	found := false
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if err := use(line); err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		found = true
	}
	if !found {
		return hint.Errorf("%s holds no key", path).Fix("put one on each line, as age-keygen prints it")
	}
	return nil
}

// open decrypts a file that is encrypted, and passes on any other.
func (k Keys) open(in *bufio.Reader) (plain *bufio.Reader, encrypted bool, err error) {
	head, _ := in.Peek(blockSize) // a failure comes again at the next read
	var sealed io.Reader = in
	if begins(bytes.TrimSpace(head), armor.Header) {
		sealed = armor.NewReader(in)
	} else if !begins(head, ageMagic) {
		return in, false, nil
	}
	if len(k.Identities) == 0 {
		return nil, true, cannotOpen("is encrypted, and no key was given", "name the file with its age secret key: --identity FILE")
	}
	opened, err := age.Decrypt(sealed, k.Identities...)
	if mismatch, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		if slices.Contains(mismatch.StanzaTypes, "scrypt") {
			return nil, true, cannotOpen("is encrypted with a passphrase, which bootlet does not take", "decrypt it first, with 'age -d'")
		}
		return nil, true, cannotOpen("is encrypted to another key: the wrong key was given",
			"name with --identity the secret key of one of its recipients")
	} else if err != nil {
		return nil, true, err
	}
	return bufio.NewReader(opened), true, nil
}
