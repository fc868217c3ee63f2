package allowlist

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

func header(classAndOrder, machine string) string {
	return "\x7fELF" + classAndOrder + strings.Repeat("\x00", 12) + machine
}

func TestArch(t *testing.T) {
	for content, want := range map[string]string{
		header("\x02\x01", "\x3e\x00"):       "amd64",
		header("\x02\x01", "\xb7\x00"):       "arm64",
		header("\x02\x02", "\x00\x16"):       "s390x",
		header("\x01\x01", "\x3e\x00"):       "EM_X86_64 (32-bit, little-endian)",
		header("\x02\x02", "\x00\x2b"):       "EM_SPARCV9 (64-bit, big-endian)",
		"#!/bin/sh\nexec some-other-kubelet": "",
		"\x7fELF":                            "",
		"":                                   "",
	} {
		if got, isELF := Arch(strings.NewReader(content)); got != want || isELF != (want != "") {
			t.Errorf("%q: got %q, %t, want %q", content, got, isELF, want)
		}
		err := CheckArch(saved(t, content), "amd64")
		if refused := want != "" && want != "amd64"; refused != (err != nil) || refused && !strings.Contains(err.Error(), want) {
			t.Errorf("%q on amd64: %v", content, err)
		}
	}
}

func TestCheckArchOfRealFiles(t *testing.T) {
	self, err := os.Executable()
	if err == nil {
		err = CheckArch(self, runtime.GOARCH)
	}
	if err != nil {
		t.Error(err)
	}
	for _, unreadable := range []string{t.TempDir(), t.TempDir() + "/none"} {
		if CheckArch(unreadable, runtime.GOARCH) == nil {
			t.Errorf("%s passes", unreadable)
		}
	}
}
