package token

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

// FuzzJoinArguments takes text for a secret, which no error or printout may show.
func FuzzJoinArguments(f *testing.F) {
	f.Add(" abcdef.0123456789abcdef\r\n")
	f.Add("SHA256:" + strings.Repeat("aB", 32))
	f.Add(strings.Repeat("0f", 32))
	f.Fuzz(func(t *testing.T, text string) {
		token, tokenErr := Parse(text)
		key, keyErr := ParseKey(text)
		pin, pinErr := ParsePin(text)
		_, idErr := ParseID(text)
		bare := strings.TrimSpace(text)
		if tokenErr == nil && token.Bearer() != bare || keyErr == nil && !strings.EqualFold(key.Hex(), bare) ||
			pinErr == nil && !strings.EqualFold(pin, bare) {
			t.Fatalf("%q is read as something else", text)
		}
		shown := fmt.Sprintf("%v %#v %v %#v %v %v %v %v", token, token, key, key, tokenErr, keyErr, pinErr, idErr)
		if len(bare) >= 16 && !strings.ContainsAny(bare, " *") && strings.Contains(shown, bare[len(bare)-16:]) {
			t.Fatalf("%q shows in: %s", text, shown)
		}
	})
}

// FuzzSealedKeys seals any content, since no change to sealed bytes gets past the cipher.
func FuzzSealedKeys(f *testing.F) {
	good, _ := json.Marshal(Keys{Files: map[string][]byte{"etcd/ca.key": {1}}})
	f.Add(good)
	f.Add([]byte(`{"files":{"a/../../x":""}}`))
	key := newKey()
	gcm, _ := key.gcm()
	f.Fuzz(func(t *testing.T, plain []byte) {
		keys, _ := key.open(gcm.Seal(nil, nil, plain, []byte("id")), "id")
		for path := range keys.Files {
			if !fs.ValidPath(path) || path == "." {
				t.Fatalf("%q was let in", path)
			}
		}
	})
}
