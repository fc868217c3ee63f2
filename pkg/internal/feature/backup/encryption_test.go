package backup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestKeyFiles(t *testing.T) {
	key := testutil.Must(age.GenerateX25519Identity())
	secret, public := key.String(), key.Recipient().String()
	save := func(text string) string {
		path := filepath.Join(t.TempDir(), "keys")
		check(os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	untidy := func(key string) string { return save("\ufeff# made today\r\n\r\n  " + key + " \r\n") }
	if keys := testutil.Must(LoadKeys(untidy(secret), save(secret))); len(keys.Identities) != 2 {
		t.Error(len(keys.Identities))
	}
	if got := testutil.Must(LoadRecipients(untidy(public))); len(got) != 1 || got[0] != public {
		t.Error(got)
	}
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"keys:3: that is a public key": second(LoadKeys(untidy(public))),
		"keys:1: not an age secret":    second(LoadKeys(save(secret + "X"))),
		"in place of a file's name":    second(LoadKeys(secret)),
		"keys:3: that is a secret key": second(LoadRecipients(untidy(secret))),
		"holds no key":                 second(LoadRecipients(save("# nobody\n"))),
	} {
		expect(t, err, want)
		if err != nil && strings.Contains(err.Error(), secret[20:40]) {
			t.Errorf("%q shows the key", want)
		}
	}
}
