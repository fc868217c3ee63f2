package bundle

import (
	"bytes"
	"io"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

// The bundle itself is too large to keep. Its index decides the place of every other byte.
func TestReleasedIndex(t *testing.T) {
	index := released.File(t, "bundle/"+catalogName)
	start := append(tarHeader(t, catalogName, len(index)), index...)
	c, text, err := readCatalog(io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start))))
	if err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, index, c)
	_, sums, size := layOut(c, text)
	if !bytes.Equal(sums, released.File(t, "bundle/"+sumsName)) {
		t.Errorf("the checksums would be\n%s", sums)
	}
	if want := released.Decode[Bundle](t, released.File(t, "output/bundle-verify.json")).Size; size != want {
		t.Errorf("the bundle would have %d bytes, and had %d", size, want)
	}
}
