package ui

import "context"

// Task is one named step of a command.
type Task struct {
	name   string
	needed bool
	do     func(context.Context, *Step) error
}

// If makes a Task that is done, and listed, only if it is needed.
func If(needed bool, name string, do func(context.Context, *Step) error) Task {
	return Task{name, needed, do}
}

// Do makes a Task that is always needed.
func Do(name string, do func(context.Context, *Step) error) Task { return If(true, name, do) }

// Run does the tasks in order, until one fails.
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

// List names the tasks for a dry run, one on each line.
func List(tasks []Task) (text string) {
	for _, task := range tasks {
		if task.needed {
			text += "  " + task.name + "\n"
		}
	}
	return text
}
