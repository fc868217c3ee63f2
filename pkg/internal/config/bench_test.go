package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each file has ten times the mistakes of the one before, and should take about ten times as long.
func BenchmarkManyMistakes(b *testing.B) {
	for _, count := range []int{3_200, 32_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			file := filepath.Join(b.TempDir(), "cluster.yaml")
			if err := os.WriteFile(file, []byte(header+"extraSANs: ["+strings.Repeat("1,", count)+"]"), 0o600); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if _, err := (Sources{Host: testHost(), File: file}).Resolve(); err == nil {
					b.Fatal("the file is accepted")
				}
			}
		})
	}
}
