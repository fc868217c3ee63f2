package allowlist

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// The two bytes of e_machine are at the same offset in 32-bit and 64-bit ELF headers.
const (
	machineOffset = 18
	headerSize    = machineOffset + 2
)

// Arch reads a program's architecture from its ELF header, as GOARCH spells it.
// A machine that has no such name gives its ELF name, such as "EM_SPARCV9 (64-bit, big-endian)".
// It reads only the start of the header, where elf.NewFile would reject a truncated program and parse all its sections.
func Arch(file io.ReaderAt) (goarch string, isELF bool) {
	header := make([]byte, headerSize)
	if n, _ := file.ReadAt(header, 0); n < headerSize || !bytes.HasPrefix(header, []byte(elf.ELFMAG)) {
		return "", false
	}
	type target struct {
		machine elf.Machine
		bits    int
		endian  string
	}
	found := target{elf.Machine(binary.LittleEndian.Uint16(header[machineOffset:])), 32, "little"}
	if elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB {
		found.machine, found.endian = elf.Machine(binary.BigEndian.Uint16(header[machineOffset:])), "big"
	}
	if elf.Class(header[elf.EI_CLASS]) == elf.ELFCLASS64 {
		found.bits = 64
	}
	goarch, known := map[target]string{
		{elf.EM_X86_64, 64, "little"}:    "amd64",
		{elf.EM_AARCH64, 64, "little"}:   "arm64",
		{elf.EM_386, 32, "little"}:       "386",
		{elf.EM_ARM, 32, "little"}:       "arm",
		{elf.EM_PPC64, 64, "little"}:     "ppc64le",
		{elf.EM_PPC64, 64, "big"}:        "ppc64",
		{elf.EM_S390, 64, "big"}:         "s390x",
		{elf.EM_RISCV, 64, "little"}:     "riscv64",
		{elf.EM_LOONGARCH, 64, "little"}: "loong64",
	}[found]
	if !known {
		goarch = fmt.Sprintf("%s (%d-bit, %s-endian)", found.machine, found.bits, found.endian)
	}
	return goarch, true
}

// CheckArch returns an error for an ELF file of another architecture, which an emulator under binfmt_misc might run all
// the same. Any other file passes, because the caller tests it by running it with --version.
func CheckArch(path, goarch string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	header := make([]byte, headerSize)
	n, err := file.ReadAt(header, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if found, isELF := Arch(bytes.NewReader(header[:n])); isELF && found != goarch {
		return hint.Errorf("%s is built for %s, not %s", path, found, goarch).Fix("use a kubelet for linux/%s", goarch)
	}
	return nil
}
