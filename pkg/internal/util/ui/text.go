// Package ui puts values before people. Text from a node, a file or a stranger must not steer their terminal.
package ui

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// SafeLines puts a space for all that cannot be printed, but for line breaks.
func SafeLines(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// SafeLine is Lines on one line, with single spaces.
func SafeLine(text string) string { return strings.Join(strings.Fields(SafeLines(text)), " ") }

// SafeName quotes one that cannot be printed, so that it is not taken for another.
func SafeName(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Size gives a number of bytes in the largest unit that fits, with at most one decimal.
func Size[T int | int64 | uint64](bytes T) string {
	value, unit := float64(bytes), "bytes"
	for _, next := range []string{"KiB", "MiB", "GiB"} {
		if value >= 1<<10 {
			value, unit = value/(1<<10), next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// FirstFew bounds the lines of an error.
func FirstFew(lines []string) []string {
	const most = 10
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}

func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
