package backup

import (
	"bytes"
	"slices"

	"filippo.io/age"
)

// markerType names the first stanza in an encrypted backup's header. It tells a backup from any other age file
// without a key. age passes over a stanza whose type it does not know.
const markerType = "bootlet-backup"

// ageMagic begins every file that age encrypts without armor.
const ageMagic = "age-encryption.org/"

func begins(head []byte, magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }

// beginsBackup reports whether head is the start of a plain backup. A tar begins with the name of its first entry.
func beginsBackup(head []byte) bool { return begins(head, manifestEntry+"\x00") }

func beginsEncryptedBackup(head []byte) bool { return begins(head, ageMagic+"v1\n-> "+markerType+"\n") }

// marked puts the marker before a recipient's own stanzas.
type marked struct{ age.Recipient }

// WrapWithLabels passes the recipient's labels on, since age wants the same from all recipients.
func (m marked) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, ok := m.Recipient.(age.RecipientWithLabels); ok {
		stanzas, labels, err = labelled.WrapWithLabels(fileKey)
	} else {
		stanzas, err = m.Wrap(fileKey)
	}
	return slices.Insert(stanzas, 0, &age.Stanza{Type: markerType}), labels, err
}
