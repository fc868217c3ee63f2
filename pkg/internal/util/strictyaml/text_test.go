package strictyaml

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzDecodeText(f *testing.F) {
	f.Add([]byte("a: grüße\r\nb: 𝄞\n"))
	f.Add([]byte("\xff\xfea\x00\n\x00"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, err := DecodeText("f", raw)
		if err != nil {
			return
		} else if !utf8.Valid(text) || bytes.ContainsAny(text, "\r\x00") {
			t.Fatalf("%q is not clean", text)
		} else if bytes.ContainsRune(text, '\ufeff') {
			return
		}
		windows := "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")
		little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
		big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(windows)))
		for _, saved := range [][]byte{text, []byte(windows), little, big} {
			if again, err := DecodeText("f", saved); err != nil || !bytes.Equal(again, text) {
				t.Fatalf("saved as %q, %q reads %q, %v", saved, text, again, err)
			}
		}
	})
}
