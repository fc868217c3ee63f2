package backup

import (
	"bytes"

	"filippo.io/age/armor"
)

const (
	ageMagic = "age-encryption.org/"
	// boltMagic follows the first page's header in etcd's database.
	boltMagic, boltMagicAt = "\xed\xda\x0c\xed", 16
	gzipMagic, zstdMagic   = "\x1f\x8b", "\x28\xb5\x2f\xfd"
)

func begins(head []byte, magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }

// beginsBackup goes by the name of the first entry, with which a tar begins.
func beginsBackup(head []byte) bool { return begins(head, manifestEntry+"\x00") }

func beginsArmor(head []byte) bool { return begins(bytes.TrimSpace(head), armor.Header) }

// notABackup says what a file that begins with head is instead.
func notABackup(head []byte) refusal {
	const giveOne = "name a file that 'bootlet backup save' wrote"
	firstEntry, _, isTar := bytes.Cut(head[:min(len(head), 100)], []byte{0})
	switch {
	case len(head) == 0:
		return "is empty, not a backup\n" + giveOne
	case begins(head[min(len(head), boltMagicAt):], boltMagic):
		return "is not a backup but a bare etcd snapshot, which lacks the cluster's keys and settings\n" + giveOne + ", or restore this one with etcdutl"
	case isTar && bytes.Contains(firstEntry, []byte("bundle")):
		return "is not a backup but a bundle of binaries and images\npass it as --bundle, and " + giveOne
	case begins(head, gzipMagic), begins(head, zstdMagic):
		return "is compressed, and so not a backup as bootlet writes it\nif it holds one, decompress it first"
	}
	return "is not a backup\n" + giveOne
}
