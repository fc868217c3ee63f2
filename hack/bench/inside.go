package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// The bench copies itself into the node, so that no process start blurs a short time.
const (
	insidePath    = "/usr/local/bin/bench"
	insideCommand = "inside"

	taskKill      = "kill"
	taskHang      = "hang"
	taskBareStart = "bare-start"
	taskIdle      = "idle"
)

func (c *cluster) installSelf(ctx context.Context) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	return c.node.WriteFile(ctx, insidePath, self, 0o755)
}

// askInside runs a task in the node and decodes its answer.
func askInside[T any](ctx context.Context, c *cluster, task ...string) (answer T, err error) {
	out, err := c.node.Output(ctx, nil, append([]string{insidePath, insideCommand}, task...)...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &answer)
	}
	return answer, err
}

// inside is the node's end of askInside.
func inside(ctx context.Context, task string, args []string) error {
	if os.Getenv("container") != "lab" {
		return errors.New("this kills kubelets, so it runs only in a lab node")
	}
	switch {
	case task == taskKill:
		return answer(timeReplacement(ctx, syscall.SIGKILL))
	case task == taskHang:
		return answer(timeReplacement(ctx, syscall.SIGSTOP))
	case task == taskBareStart:
		return answer(timeBareStart(ctx))
	case task == taskIdle && len(args) == 1:
		window, err := time.ParseDuration(args[0])
		if err != nil {
			return err
		}
		return answer(sampleIdle(ctx, window))
	}
	return fmt.Errorf("no task is called %s", task)
}

func answer[T any](value T, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(value)
}
