package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"filippo.io/age"
)

// write streams a backup to out, and returns its digest.
func write(out io.Writer, c Contents, snapshot io.Reader, recipients []age.Recipient) (string, error) {
	if len(recipients) == 0 {
		return writeArchive(out, c, snapshot)
	}
	sealed, err := age.Encrypt(out, append([]age.Recipient{markedRecipient{recipients[0]}}, recipients[1:]...)...)
	if err != nil {
		return "", err
	}
	digest, err := writeArchive(sealed, c, snapshot)
	if err != nil {
		return "", err
	}
	return digest, sealed.Close()
}

// writeArchive writes the tar archive of a backup, and returns its digest.
func writeArchive(out io.Writer, c Contents, snapshot io.Reader) (string, error) {
	all, err := c.encode()
	if err != nil {
		return "", err
	}
	archive := tar.NewWriter(out)
	var checker entryChecker
	var sums bytes.Buffer
	begin := func(name string, size int64) error {
		if err := checker.check(name, size); err != nil {
			return err
		}
		header := tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: c.Created, Format: tar.FormatGNU}
		return archive.WriteHeader(&header)
	}
	add := func(name string, data []byte) error {
		if err := begin(name, int64(len(data))); err != nil {
			return err
		}
		_, err := archive.Write(data)
		return err
	}

	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name == manifestEntry })
	for _, name := range slices.Insert(rest, 0, manifestEntry) {
		if err := add(name, all[name]); err != nil {
			return "", err
		}
		sums.WriteString(sumLine(sumOf(all[name]), name))
	}
	if err := begin(snapshotEntry, c.SnapshotSize); err != nil {
		return "", err
	}
	sum, err := copySnapshot(archive, snapshot, c.SnapshotSize)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "", errors.New("etcd's snapshot is shorter than etcd said")
	} else if err != nil {
		return "", err
	}
	sums.WriteString(sumLine(sum, snapshotEntry))
	if err := add(sumsEntry, sums.Bytes()); err != nil {
		return "", err
	}
	return sumOf(sums.Bytes()), archive.Close()
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// sumLine returns one line in the format of sha256sum.
func sumLine(sum, name string) string { return sum + "  " + name + "\n" }

// copySnapshot copies an etcd snapshot, and verifies the SHA-256 in its last bytes. It returns the SHA-256 of the whole snapshot.
func copySnapshot(to io.Writer, from io.Reader, size int64) (string, error) {
	if size <= sha256.Size {
		return "", errors.New("etcd's snapshot is empty")
	}
	hash := sha256.New()
	both := io.MultiWriter(to, hash)
	if _, err := io.CopyBuffer(both, io.LimitReader(from, size-sha256.Size), make([]byte, 256<<10)); err != nil {
		return "", err
	}
	trailer := make([]byte, sha256.Size)
	if _, err := io.ReadFull(from, trailer); errors.Is(err, io.EOF) {
		return "", io.ErrUnexpectedEOF
	} else if err != nil {
		return "", err
	}
	if !bytes.Equal(trailer, hash.Sum(nil)) {
		return "", errors.New("etcd's snapshot does not match its own checksum")
	}
	_, err := both.Write(trailer)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
