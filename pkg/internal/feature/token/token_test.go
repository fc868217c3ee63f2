package token

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	bootstraputil "k8s.io/cluster-bootstrap/token/util"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestParse(t *testing.T) {
	if got, err := Parse(" abc123.0123456789abcdef\r\n"); err != nil || got != (Token{"abc123", "0123456789abcdef"}) {
		t.Errorf("got %s, %v", got.Bearer(), err)
	}
	for text, shape := range map[string]string{
		"":                         "is empty",
		"abc1230123456789abcdef":   "22 characters and no dot",
		"abc123.0123456789abcde":   "6 before the dot and 15 after",
		"abc12.0123456789abcdef":   "5 before the dot and 16 after",
		"abc123.0123456789abcdef.": "17 after",
		"abc123.0123456789abcdeF":  "other characters",
		"abc123.0123456789abcdeé":  "other characters",
	} {
		_, err := Parse(text)
		wantError(t, err, "mistyped")
		wantError(t, err, shape)
		_, idErr := ParseID(text)
		if idErr == nil || strings.Contains(fmt.Sprint(err, idErr), "0123456789") {
			t.Errorf("%q: %v, %v", text, err, idErr)
		}
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	both := struct {
		Token Token
		Key   Key
	}{Token{"abc123", "0123456789abcdef"}, newKey()}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		text := fmt.Sprintf(verb, both)
		if strings.Contains(text, both.Token.Secret) || !strings.Contains(text, "abc123") || len(text) > 100 {
			t.Errorf("%s prints %s", verb, text)
		}
	}
}

func TestParsePinAndKey(t *testing.T) {
	digits := strings.Repeat("ab", 32)
	if pin, err := ParsePin(" SHA256:" + strings.ToUpper(digits) + "\n"); err != nil || pin != "sha256:"+digits {
		t.Errorf("got %s, %v", pin, err)
	}
	if key, err := ParseKey(strings.ToUpper(digits) + "\n"); err != nil || key.Hex() != digits {
		t.Errorf("got %s, %v", key.Hex(), err)
	}
	for _, bad := range []string{"", digits[2:], digits + "ab", "x" + digits[1:], "md5:" + digits} {
		_, err := ParsePin("sha256:" + bad)
		wantError(t, err, "CA hash is mistyped")
		_, err = ParseKey(bad)
		wantError(t, err, "key is mistyped")
	}
	// A key in the hash's place must not go on to be quoted as a wrong hash.
	_, err := ParsePin(digits)
	wantError(t, err, "mistyped")
}

func TestAnyScopeSurvivesAsGroupsThatKubernetesAccepts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	candidates := []string{strings.Repeat("a", maxNodeNameInGroup), "control-plane"}
	for range 2000 {
		name := make([]byte, 1+random.IntN(12))
		for i := range name {
			name[i] = "ab0.-"[random.IntN(5)]
		}
		candidates = append(candidates, string(name))
	}
	for _, name := range candidates {
		if CheckNodeName(name) != nil {
			continue
		}
		scope := Scope{Nodes: []string{name}, ControlPlane: random.IntN(2) == 0}
		for _, group := range scope.Groups() {
			if err := bootstraputil.ValidateBootstrapGroupName(group); err != nil {
				t.Fatal(err)
			}
		}
		if got := ScopeOf(append(scope.Groups(), "system:bootstrappers")); !reflect.DeepEqual(got, scope) {
			t.Fatalf("%+v came back as %+v", scope, got)
		}
	}
}
