package download

import (
	"strings"
	"testing"
)

func TestChecksumOf(t *testing.T) {
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	signed := "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + b + "  runc.arm64\n" +
		a + " *runc.amd64\n-----BEGIN PGP SIGNATURE-----\n"
	for text, want := range map[string]string{
		a: a, strings.ToUpper(a) + "\r\n": a, a + "  ./renamed\n": a, signed: a,
		a + "  runc.arm64\n" + b + "  runc.s390x\n": "", "<html>": "", "": "",
	} {
		if got := checksumOf(text, "runc.amd64"); got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
