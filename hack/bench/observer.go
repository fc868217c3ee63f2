package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/bootlet/bootlet/hack/lab"
)

// An observer is a task that runs in a node while something is done to the cluster. It prints a
// greeting once it is watching, and its answer when it ends. The end of its input asks it to stop.
type observer[T any] struct {
	greeting []byte
	input    io.Closer
	ended    chan struct{}
	answer   T
	err      error
}

// observe returns once the task is watching.
func observe[T any](ctx context.Context, n *lab.Node, task ...string) (*observer[T], error) {
	return startObserver[T](n.Command(ctx, append([]string{insideName, insideCommand}, task...)...), task[0]+" on "+n.Name)
}

func startObserver[T any](cmd *exec.Cmd, name string) (*observer[T], error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	finish := func(err error) error {
		_ = input.Close()
		if err = errors.Join(cmd.Wait(), err); err != nil {
			return fmt.Errorf("%s: %s%w", name, &stderr, err)
		}
		return nil
	}
	o, decoder := &observer[T]{input: input, ended: make(chan struct{})}, json.NewDecoder(output)
	if err := decoder.Decode(&o.greeting); err != nil {
		return nil, finish(err)
	}
	go func() {
		defer close(o.ended)
		o.err = finish(decoder.Decode(&o.answer))
	}()
	return o, nil
}

// stop waits for the answer. It may be called again.
func (o *observer[T]) stop() (T, error) {
	_ = o.input.Close()
	<-o.ended
	return o.answer, o.err
}

// A beginner is the node's end of observe. What it returns says whether the task has been asked to stop.
type beginner func(greeting []byte) (stopped func() bool)

func begin(greeting []byte) func() bool {
	_ = json.NewEncoder(os.Stdout).Encode(greeting) // with nobody to read it, the input has ended too
	asked, ask := context.WithCancel(context.Background())
	go func() {
		defer ask()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return func() bool { return asked.Err() != nil }
}
