package ui

import (
	"context"
	"time"
)

// Task is one named step of a command.
type Task struct {
	name   string
	needed bool
	do     func(context.Context, *Step) error
}

// If returns a Task that is run, and listed, only if needed is true.
func If(needed bool, name string, do func(context.Context, *Step) error) Task {
	return Task{name, needed, do}
}

// Do returns a Task that is always run.
func Do(name string, do func(context.Context, *Step) error) Task { return If(true, name, do) }

// Within returns the task with a time limit.
func (t Task) Within(timeout time.Duration) Task {
	return If(t.needed, t.name, func(ctx context.Context, step *Step) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return t.do(ctx, step)
	})
}

// Run runs the needed tasks in order, each as a Step, until one fails. None starts after ctx has ended, since some would not notice.
func (r *Reporter) Run(ctx context.Context, tasks ...Task) error {
	for _, task := range tasks {
		if !task.needed {
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := r.Step(task.name, func(step *Step) error { return task.do(ctx, step) }); err != nil {
			return err
		}
	}
	return nil
}

// List returns the names of the needed tasks, one on each line, for a dry run.
func List(tasks []Task) string { return Indented(Names(tasks)) }

// Names returns the names of the tasks that are needed.
func Names(tasks []Task) (names []string) {
	for _, task := range tasks {
		if task.needed {
			names = append(names, task.name)
		}
	}
	return names
}

// Indented returns one indented line for each item.
func Indented(items []string) (text string) {
	for _, item := range items {
		text += "  " + item + "\n"
	}
	return text
}
