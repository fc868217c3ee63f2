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

// Keys decrypt encrypted backups. With the zero value, only plain backups can be read.
type Keys struct{ Identities []age.Identity }

// LoadKeys reads identity files as age-keygen writes them.
func LoadKeys(paths ...string) (Keys, error) {
	var keys Keys
	var problems []error
	for _, path := range paths {
		problems = append(problems, forEachKeyLine(path, func(line string) error {
			identities, err := age.ParseIdentities(strings.NewReader(line))
			keys.Identities = append(keys.Identities, identities...)
			switch {
			case err == nil:
				return nil
			case strings.HasPrefix(line, "age1"):
				return hint.Errorf("that is a public key, which cannot decrypt a backup").Fix("name the file that age-keygen wrote")
			}
			return hint.Errorf("not an age secret key").Fix("name a file from age-keygen, whose key begins with AGE-SECRET-KEY-")
		}))
	}
	return keys, errors.Join(problems...)
}

// LoadRecipients reads a file of age public keys.
func LoadRecipients(path string) ([]string, error) {
	var recipients []string
	err := forEachKeyLine(path, func(line string) error {
		recipients = append(recipients, line)
		_, err := config.ParseRecipient(line)
		return err
	})
	return recipients, err
}

// forEachKeyLine calls use for each line of a key file that is not blank or a comment.
// Its errors give a line's number, but never its content.
func forEachKeyLine(path string, use func(line string) error) error {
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

// decrypt returns a reader of the decrypted content of in, or in itself if that is not encrypted.
func (k Keys) decrypt(in *bufio.Reader) (plain *bufio.Reader, encrypted bool, err error) {
	head, _ := in.Peek(blockSize) // the next read returns the same error
	var sealed io.Reader = in
	if hasPrefix(bytes.TrimSpace(head), armor.Header) {
		sealed = armor.NewReader(in)
	} else if !hasPrefix(head, ageMagic) {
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

// markerType is the type of the first stanza in an encrypted backup's header.
// It distinguishes a backup from other age files without a key. age ignores a stanza whose type it does not know.
const markerType = "bootlet-backup"

// ageMagic begins every file that age encrypts without armor.
const ageMagic = "age-encryption.org/"

func hasPrefix(head []byte, magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }

// isPlainBackup reports whether head is the start of a plain backup. A tar begins with the name of its first entry.
func isPlainBackup(head []byte) bool { return hasPrefix(head, manifestEntry+"\x00") }

func isEncryptedBackup(head []byte) bool { return hasPrefix(head, ageMagic+"v1\n-> "+markerType+"\n") }

// markedRecipient is an age recipient that writes the marker stanza before its own stanzas.
type markedRecipient struct{ age.Recipient }

// WrapWithLabels returns the marker, and the recipient's stanzas and labels. age requires the same labels from all recipients.
func (m markedRecipient) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, ok := m.Recipient.(age.RecipientWithLabels); ok {
		stanzas, labels, err = labelled.WrapWithLabels(fileKey)
	} else {
		stanzas, err = m.Wrap(fileKey)
	}
	return slices.Insert(stanzas, 0, &age.Stanza{Type: markerType}), labels, err
}
