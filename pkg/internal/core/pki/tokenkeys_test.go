package pki

import (
	"bytes"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAnEncryptionKeyReplacesTheOthersInStages(t *testing.T) {
	config, key := testutil.Must(NewEncryptionConfig()), NewEncryptionKey()
	for _, c := range []struct {
		stage KeyStage
		want  string
	}{{KeyAccepted, "key1 new"}, {KeyAccepted, "key1 new"}, {KeyInUse, "new key1"}, {KeyAccepted, "new key1"}, {KeyAlone, "new"}} {
		config = testutil.Must(WithEncryptionKey(config, key, c.stage))
		names := strings.Join(regexp.MustCompile(`key1|key-\w+`).FindAllString(string(config), -1), " ")
		if got := strings.ReplaceAll(names, encryptionKeyName(key), "new"); got != c.want || !bytes.Contains(config, []byte("identity")) {
			t.Errorf("stage %d: got %s, want %s", c.stage, got, c.want)
		}
	}
	for _, own := range [][2]string{{"- secrets", "- configmaps"}, {"secretbox", "aescbc"}} {
		edited := bytes.Replace(config, []byte(own[0]), []byte(own[1]), 1)
		if _, err := WithEncryptionKey(edited, key, KeyAlone); !errors.Is(err, ErrOwnEncryption) {
			t.Errorf("%s: %v", own[1], err)
		}
	}
	for value, want := range map[string]bool{
		"k8s:enc:secretbox:v1:key1:x": true, "k8s:enc:secretbox:v1:" + encryptionKeyName(key) + ":x": false, "k8s\x00plain": false,
	} {
		if NeedsOtherKey([]byte(value), key) != want {
			t.Errorf("%q: want %t", value, want)
		}
	}
}

func TestPublicKeysAreJoinedOnce(t *testing.T) {
	a, b := testutil.Must(PublicKey(testutil.Must(NewKey()))), testutil.Must(PublicKey(testutil.Must(NewKey())))
	both := JoinKeys(a, bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")), a, nil)
	if string(both) != string(a)+string(b) || !ShareKey(b, both) || ShareKey(a, b) || ShareKey(nil, nil) || KeyID(a) == KeyID(b) {
		t.Errorf("%s", both)
	}
}

func TestATokenNamesItsKeyAndItsPod(t *testing.T) {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) + "." }
	for text, want := range map[string]Token{
		part(`{"kid":"k"}`) + part(`{"kubernetes.io":{"pod":{"uid":"u"}}}`) + "signature": {"k", "u"},
		part(`{"kid":"k"}`) + part(`{}`) + "signature":                                    {KeyID: "k"},
		"kube.example.com": {}, "": {},
	} {
		if got, ok := ParseToken([]byte(text)); got != want || ok != (want != Token{}) {
			t.Errorf("%s: %+v", text, got)
		}
	}
}
