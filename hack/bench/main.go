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
	flag.IntVar(&s.runs, "runs", 5, "clusters to make with each tool")
	flag.DurationVar(&s.idleWindow, "idle", 30*time.Second, "length of each sample of idle and of traffic")
	listFlag(&s.sections, "sections", "up", "kill", "hang", "power", "join", "idle", "rollout", "traffic", "slowlink", "fullnode",
		"failover", "scale", "recover", "backup", "upgrade", "soak")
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

// measureAll continues after a failure with the benchmarks that have nodes of their own.
func measureAll(ctx context.Context, l *lab.Lab, figures samples, s settings) (err error) {
	// These are measured once, on nodes of their own.
	apart := map[string]struct {
		measure func(*cluster, context.Context) error
		tools   []string
	}{
		"slowlink": {(*cluster).slowLink, []string{bootlet}},
		"fullnode": {(*cluster).fullNode, []string{kubeadm, bootlet}},
		"failover": {(*cluster).failover, []string{bootlet}},
		"scale":    {(*cluster).scale, []string{bootlet}},
		"recover":  {(*cluster).recovery, []string{bootlet}},
		"backup":   {(*cluster).backup, []string{bootlet}},
		"soak":     {(*cluster).soak, []string{bootlet}},
		"upgrade":  {(*cluster).minorUpgrade, []string{kubeadm, bootlet}},
	}
	needsRuns := slices.ContainsFunc(s.sections, func(name string) bool { return apart[name].measure == nil })
	for run := 1; needsRuns && run <= s.runs && err == nil; run++ {
		for _, tool := range s.tools {
			c := &cluster{lab: l, tool: tool, figures: figures}
			name := fmt.Sprintf("run %d of %d: %s", run, s.runs, tool)
			err = errors.Join(err, attempt(ctx, name, func() error { return c.measure(ctx, s, run == 1) }))
		}
	}
	for _, name := range s.sections {
		for _, tool := range s.tools {
			if section := apart[name]; slices.Contains(section.tools, tool) {
				c := &cluster{lab: l, tool: tool, figures: figures}
				err = errors.Join(err, attempt(ctx, name+": "+tool, func() error { return errors.Join(section.measure(c, ctx), c.remove(ctx)) }))
			}
		}
	}
	return errors.Join(err, ctx.Err())
}

// attempt announces a measurement, and names it in its error. After an interrupt it begins none.
func attempt(ctx context.Context, name string, measure func() error) error {
	if ctx.Err() != nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, name)
	if err := measure(); err != nil {
		fmt.Fprintln(os.Stderr, "  failed; the reason follows the report")
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
