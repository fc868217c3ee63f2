// Bench runs kubeadm and bootlet in turn on lab nodes, and prints medians and
// ratios. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const binDir = "bin"

type settings struct {
	runs       int
	sections   []string
	tools      []string
	idleWindow time.Duration
}

func (s settings) has(section string) bool { return slices.Contains(s.sections, section) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 2 && os.Args[1] == insideCommand {
		err = inside(ctx, os.Args[2], os.Args[3:])
	} else {
		err = bench(ctx, parseFlags())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() settings {
	var s settings
	flag.IntVar(&s.runs, "runs", 3, "clusters to make with each tool")
	flag.DurationVar(&s.idleWindow, "idle", time.Minute, "length of each sample of idle and of traffic")
	listFlag(&s.sections, "sections", "up", "idle", "probe", "kill", "hang", "power", "join", "rollout", "traffic", "failover", "scale")
	listFlag(&s.tools, "tools", kubeadm, bootlet)
	flag.Parse()
	if s.runs < 1 || s.idleWindow < time.Second || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, with -runs at least 1 and -idle at least 1s")
		flag.Usage()
		os.Exit(2)
	}
	return s
}

// listFlag defines a flag that picks some of the choices, and by default all.
func listFlag(picked *[]string, name string, choices ...string) {
	*picked = choices
	flag.Func(name, "some of "+strings.Join(choices, ",")+" (default all)", func(value string) error {
		*picked = strings.Split(value, ",")
		for _, item := range *picked {
			if !slices.Contains(choices, item) {
				return fmt.Errorf("%q is none of %s", item, strings.Join(choices, ","))
			}
		}
		return nil
	})
}

// bench prints what it has measured, also when a later measurement fails.
func bench(ctx context.Context, s settings) error {
	l, err := lab.Open(binDir)
	if err != nil {
		return err
	}
	figures := samples{}
	err = measureAll(ctx, l, figures, s)
	return errors.Join(err, report(os.Stdout, figures, s))
}

func measureAll(ctx context.Context, l *lab.Lab, figures samples, s settings) error {
	// These two are measured once, on nodes of their own.
	apart := map[string]func(*cluster, context.Context) error{"failover": (*cluster).failover, "scale": (*cluster).scale}
	needsRuns := slices.ContainsFunc(s.sections, func(name string) bool { return apart[name] == nil })
	for run := 1; needsRuns && run <= s.runs; run++ {
		for _, tool := range s.tools {
			fmt.Fprintf(os.Stderr, "run %d of %d: %s\n", run, s.runs, tool)
			c := &cluster{lab: l, tool: tool, figures: figures}
			if err := c.measure(ctx, s, run == 1); err != nil {
				return fmt.Errorf("%s: %w", tool, err)
			}
		}
	}
	for _, name := range s.sections {
		if apart[name] == nil || !slices.Contains(s.tools, bootlet) {
			continue
		}
		fmt.Fprintln(os.Stderr, name)
		c := &cluster{lab: l, tool: bootlet, figures: figures}
		if err := errors.Join(apart[name](c, ctx), c.remove(ctx)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
