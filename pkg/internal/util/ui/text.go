// Package ui formats output for people. It shows a command's steps with their timings, as a spinner on a terminal and
// as plain lines elsewhere. It also removes control characters from untrusted text, which could manipulate a terminal.
package ui

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// SafeLines replaces each unprintable character with a space, except line breaks.
func SafeLines(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// SafeLine is SafeLines on a single line: each run of white space becomes one space.
func SafeLine(text string) string { return strings.Join(strings.Fields(SafeLines(text)), " ") }

// SafeName returns a name as it is, or quoted if it has unprintable characters, so that it is not mistaken for another.
func SafeName(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Size formats a number of bytes in the largest unit that fits, with at most one decimal.
func Size[T int | int64 | uint64](bytes T) string {
	value, unit := float64(bytes), "bytes"
	for _, next := range []string{"KiB", "MiB", "GiB"} {
		if value >= 1<<10 {
			value, unit = value/(1<<10), next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// LimitLines returns the first ten lines, and a last one that counts the rest.
func LimitLines(lines []string) []string {
	const most = 10
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}

// FirstLine returns text up to its first line break.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// Table prints rows in aligned columns. Call Flush at the end: it prints them, and reports write errors.
type Table struct{ *tabwriter.Writer }

// NewTable returns a Table that prints to out.
func NewTable(out io.Writer) Table { return Table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

// Row adds one row.
func (t Table) Row(cells ...string) { _, _ = fmt.Fprintln(t, strings.Join(cells, "\t")) }

// Time formats a time in UTC, as RFC 3339.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// ShortList joins the first three items with commas, and counts the rest.
func ShortList(all []string) string {
	const few = 3
	if len(all) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:few], ", "), len(all)-few)
	}
	return strings.Join(all, ", ")
}
