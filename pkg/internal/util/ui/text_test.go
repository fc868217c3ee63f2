package ui

import "testing"

func TestSafeTextAndSizes(t *testing.T) {
	const hostile = "a\x1b[2J\r\n\u202eb\t ü"
	for _, test := range [][2]string{
		{SafeLines(hostile), "a [2J \n b  ü"},
		{SafeLine(hostile), "a [2J b ü"},
		{SafeName(hostile), `"a\x1b[2J\r\n\u202eb\t ü"`},
		{SafeName("node-1 ü"), "node-1 ü"},
		{Size(1023), "1023 bytes"},
		{Size(64 << 10), "64 KiB"},
		{Size(3 << 19), "1.5 MiB"},
		{Size(int64(2 << 40)), "2048 GiB"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}
