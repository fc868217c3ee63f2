package lean

import (
	"slices"
	"testing"
)

func TestOnlyPagesThatTheFileStillHoldsAreLetGo(t *testing.T) {
	const smaps = `00400000-01000000 r-xp 00000000 07:00 12 /opt/bootlet
Rss:  4096 kB
Anonymous:  0 kB
Swap:  0 kB
01000000-02000000 r--p 00c00000 07:00 12 /opt/bootlet
Anonymous:  8 kB
Swap:  4 kB
02000000-03000000 r--p 01c00000 07:00 12 /opt/bootlet
Anonymous:  0 kB
Swap:  4 kB
03000000-04000000 rw-p 02c00000 07:00 12 /opt/bootlet
Anonymous:  0 kB
c000000000-c000400000 r--p 00000000 00:00 0
Anonymous:  64 kB
`
	if got, want := unchangedFileMappings(smaps), []mapping{{0x400000, 0x1000000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
