package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// printSteps shows where a bootlet command's time went.
func printSteps(out string) {
	for line := range strings.SplitSeq(out, "\n") {
		if strings.HasPrefix(line, "✓ ") || strings.HasPrefix(line, "! ") {
			fmt.Fprintln(os.Stderr, "    "+line)
		}
	}
}

// stepSeconds adds up the times that a bootlet command printed for the steps whose names begin so.
func stepSeconds(out string, names ...string) (total float64, err error) {
	for _, name := range names {
		match := regexp.MustCompile(`(?m)^✓ ` + regexp.QuoteMeta(name) + `.* \((\d+\.\d+)s\)$`).FindStringSubmatch(out)
		if match == nil {
			return 0, fmt.Errorf("no finished step begins with %q:\n%s", name, out)
		}
		seconds, _ := strconv.ParseFloat(match[1], 64) // the pattern lets only a number through
		total += seconds
	}
	return total, nil
}

// peakHeapMiB reads the output of GODEBUG=gctrace=1. A heap is at its largest as a collection's marking ends.
func peakHeapMiB(trace string) (peak float64, err error) {
	collections := regexp.MustCompile(`\d+->(\d+)->\d+ MB`).FindAllStringSubmatch(trace, -1)
	if len(collections) == 0 {
		return 0, errors.New("the trace shows no garbage collection, so the heap's size is unknown")
	}
	for _, match := range collections {
		size, _ := strconv.ParseFloat(match[1], 64) // the pattern lets only a number through
		peak = max(peak, size)
	}
	return peak, nil
}
