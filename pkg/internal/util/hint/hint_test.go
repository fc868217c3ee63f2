package hint

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestSplit(t *testing.T) {
	missing := Errorf("open a.yaml: %w", fs.ErrNotExist).Fix("create %s", "it")
	const cause = "open a.yaml: file does not exist"
	for name, c := range map[string]struct {
		err              error
		text, cause, fix string
	}{
		"no fix":    {errors.New("one\ntwo"), "one\ntwo", "one\ntwo", ""},
		"a fix":     {missing, cause + "\ncreate it", cause, "create it"},
		"wrapped":   {fmt.Errorf("load: %w", missing), "load: " + cause + "\ncreate it", "load: " + cause, "create it"},
		"two fixes": {Wrap(missing).Fix("run it again"), cause + "\ncreate it\nrun it again", cause, "run it again"},
	} {
		if cause, fix := Split(c.err); c.err.Error() != c.text || cause != c.cause || fix != c.fix {
			t.Errorf("%s: %q splits into %q and %q", name, c.err, cause, fix)
		}
	}
	if !errors.Is(missing, fs.ErrNotExist) {
		t.Error("the fix hides the cause from errors.Is")
	}
}
