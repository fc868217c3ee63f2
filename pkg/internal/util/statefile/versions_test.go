package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestMigrationsRunInOrderAndOnlyInMemory(t *testing.T) {
	first, main, _ := written(t)
	testutil.NoError(t, first.Write("a"))
	before, err := os.ReadFile(main)
	testutil.NoError(t, err)
	third := File[[]string]{Dir: first.Dir, Name: first.Name, Version: 3, Migrations: map[int]Migration{
		1: func(text json.RawMessage) (json.RawMessage, error) { return fmt.Appendf(nil, "[%s]", text), nil },
		2: func(list json.RawMessage) (json.RawMessage, error) {
			return bytes.Replace(list, []byte("]"), []byte(`,"b"]`), 1), nil
		},
	}}
	expectList := func() {
		t.Helper()
		if got, err := third.Read(); err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Fatalf("read %q, %v", got, err)
		}
	}
	expectList()
	if after, _ := os.ReadFile(main); !bytes.Equal(before, after) {
		t.Error("a read changed the file")
	}
	testutil.NoError(t, readAndWrite(third))
	expectList()

	broken := errors.New("broken")
	third.Version = 4
	third.Migrations[3] = func(json.RawMessage) (json.RawMessage, error) { return nil, broken }
	if _, err := third.Read(); !errors.Is(err, broken) {
		t.Errorf("a migration that fails gives %v", err)
	}
}

func TestNewerFileIsNeverChanged(t *testing.T) {
	for name, copies := range map[string][2]int{"both": {0, 2}, "the first": {0, 1}, "the second": {1, 2}} {
		t.Run(name, func(t *testing.T) {
			older, _, _ := written(t)
			newer := File[string]{Dir: older.Dir[copies[0]:copies[1]], Name: older.Name, Version: 2}
			testutil.NoError(t, newer.Write("newer"))
			for action, err := range map[string]error{"Write": older.Write("older"), "repair": readAndWrite(older), "Remove": older.Remove()} {
				if !errors.Is(err, ErrNewer) {
					t.Errorf("%s: %v", action, err)
				}
			}
			expectValue(t, newer, "newer")
			if got, err := older.Read(); copies[0] == 0 && !errors.Is(err, ErrNewer) {
				t.Errorf("read %q, %v", got, err)
			}
		})
	}
}

func TestDamagedVersionIsRepaired(t *testing.T) {
	file, main, second := written(t)
	raw, err := os.ReadFile(main)
	testutil.NoError(t, err)
	testutil.NoError(t, os.WriteFile(main, bytes.Replace(raw, []byte(`"version":1`), []byte(`"version":3`), 1), 0o600))
	testutil.NoError(t, errors.Join(readAndWrite(file), os.Remove(second)))
	expectValue(t, file, secret)
}
