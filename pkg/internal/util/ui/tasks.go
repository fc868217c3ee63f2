package ui

import "context"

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

// Run runs the needed tasks in order, each as a Step, until one fails.
func (r *Reporter) Run(ctx context.Context, tasks ...Task) error {
	for _, task := range tasks {
		if !task.needed {
			continue
		}
		if err := r.Step(task.name, func(step *Step) error { return task.do(ctx, step) }); err != nil {
			return err
		}
	}
	return nil
}

// List returns the names of the needed tasks, one on each line, for a dry run.
func List(tasks []Task) (text string) {
	for _, task := range tasks {
		if task.needed {
			text += "  " + task.name + "\n"
		}
	}
	return text
}
