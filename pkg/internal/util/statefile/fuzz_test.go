package statefile

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// FuzzDamage overwrites a part of the first copy. Nothing but the value that was written may come back.
func FuzzDamage(f *testing.F) {
	f.Add(uint8(0), []byte("{}"))
	f.Add(uint8(11), []byte("2"))
	f.Add(uint8(98), []byte(`x`))
	file := File[[]string]{Dir: Dir{f.TempDir(), f.TempDir()}, Name: "state.json", Version: 1}
	want := []string{"first", "second"}
	if err := file.Write(want); err != nil {
		f.Fatal(err)
	}
	path := filepath.Join(file.Dir[0], file.Name)
	whole, _ := os.ReadFile(path)
	f.Fuzz(func(t *testing.T, at uint8, damage []byte) {
		start := min(int(at), len(whole))
		if err := os.WriteFile(path, slices.Concat(whole[:start], damage, whole[min(start+len(damage), len(whole)):]), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := file.Read(); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
