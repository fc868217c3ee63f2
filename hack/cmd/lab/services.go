package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/hack/lab"
)

func serviceCommands() []*cobra.Command {
	var names []string
	for _, service := range lab.Services() {
		names = append(names, string(service))
	}
	verb := func(name, short string, f func(*lab.Lab, context.Context, lab.Service) error) *cobra.Command {
		return &cobra.Command{
			Use:       name + " registry|files|dns...",
			Short:     short,
			ValidArgs: names,
			Args:      cobra.MatchAll(cobra.MinimumNArgs(1), cobra.OnlyValidArgs),
			RunE: withLab(func(ctx context.Context, l *lab.Lab, args []string) error {
				for _, arg := range args {
					if err := f(l, ctx, lab.Service(arg)); err != nil {
						return err
					}
				}
				return nil
			}),
		}
	}
	return []*cobra.Command{
		verb("stop", "Stop the registry, the file server or DNS", (*lab.Lab).Stop),
		verb("start", "Start the registry, the file server or DNS", (*lab.Lab).Start),
	}
}

// daemonCommands are what the lab starts in the background.
func daemonCommands() []*cobra.Command {
	return []*cobra.Command{
		{Use: "supervise", Hidden: true, Args: cobra.ExactArgs(1), RunE: eachNode((*lab.Node).Supervise)},
		{Use: "serve-files", Hidden: true, RunE: withLab(func(_ context.Context, l *lab.Lab, _ []string) error {
			return l.ServeFiles()
		})},
	}
}
