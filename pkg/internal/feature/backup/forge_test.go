package backup

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"slices"

	"filippo.io/age"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

type part struct {
	tar.Header
	data []byte
}

func file(name, data string) part {
	return part{tar.Header{Name: name, Typeflag: tar.TypeReg}, []byte(data)}
}

// forge changes the golden backup's entries, and gives it checksums that are right for them.
func forge(change func([]part) []part) []byte {
	var parts []part
	in := tar.NewReader(bytes.NewReader(testutil.Must(os.ReadFile(goldenPath))))
	for header := testutil.Must(in.Next()); header.Name != sumsEntry; header = testutil.Must(in.Next()) {
		parts = append(parts, file(header.Name, string(testutil.Must(io.ReadAll(in)))))
	}
	parts = change(parts)
	var sums string
	for _, p := range parts {
		sums += sumLine(sumOf(p.data), p.Name)
	}
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, p := range append(parts, file(sumsEntry, sums)) {
		p.Size, p.Format = max(p.Size, int64(len(p.data))), tar.FormatGNU
		check(archive.WriteHeader(&p.Header))
		if p.Size > int64(testutil.Must(archive.Write(p.data))) {
			return out.Bytes()
		}
	}
	check(archive.Close())
	return out.Bytes()
}

func with(extra ...part) []byte {
	return forge(func(parts []part) []part { return append(parts, extra...) })
}

func edited(name, old, replacement string) []byte {
	return forge(func(parts []part) []part {
		p := &parts[slices.IndexFunc(parts, func(p part) bool { return p.Name == name })]
		p.data = bytes.Replace(p.data, []byte(old), []byte(replacement), 1)
		return parts
	})
}

func without(name string) []byte {
	return forge(func(parts []part) []part {
		return slices.DeleteFunc(parts, func(p part) bool { return p.Name == name })
	})
}

func seal(data []byte, to age.Recipient) []byte {
	return testutil.Must(io.ReadAll(testutil.Must(age.EncryptReader(bytes.NewReader(data), to))))
}
