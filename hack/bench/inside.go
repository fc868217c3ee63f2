package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

// The bench copies itself into the node, so that no process start blurs a short time.
const (
	insideName    = "bench"
	insidePath    = "/usr/local/bin/" + insideName
	insideCommand = "inside"

	taskKill      = "kill"
	taskHang      = "hang"
	taskBareStart = "bare-start"
	taskRestart   = "restart"
	taskReach     = "reach"
	taskIdle      = "idle"
	taskRequests  = "requests"
	taskFallback  = "fallback"
	taskWrites    = "writes"
	taskScale     = "scale"
	taskFill      = "fill"
)

// copyProgram puts one of this machine's programs on the node's PATH.
func copyProgram(ctx context.Context, n *lab.Node, from, name string) error {
	program, err := os.Open(from)
	if err != nil {
		return err
	}
	defer program.Close()
	return n.WriteFile(ctx, "/usr/local/bin/"+name, program, 0o755)
}

// askInside runs a task in the node and decodes its answer.
func askInside[T any](ctx context.Context, n *lab.Node, task ...string) (answer T, err error) {
	out, err := n.Output(ctx, nil, append([]string{insideName, insideCommand}, task...)...)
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
	case task == taskRestart:
		return answer(timeRestart(ctx))
	case task == taskReach:
		return answer(reachFirstService(ctx))
	case task == taskIdle && len(args) == 1:
		window, err := time.ParseDuration(args[0])
		if err != nil {
			return err
		}
		return answer(sampleIdle(ctx, window))
	case task == taskRequests && len(args) == 1:
		return answer(sendRequests(ctx, args[0], begin))
	case task == taskFallback:
		return answer(timeFallback(ctx, begin))
	case task == taskWrites:
		return answer(timeWrites(ctx, kubeletKubeconfig, begin))
	case task == taskScale && len(args) == 1:
		nodes, err := strconv.Atoi(args[0])
		if err != nil {
			return err
		}
		return answer(samplePacing(ctx, nodes))
	case task == taskFill && len(args) == 1:
		size, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return err
		}
		return answer(fillEtcd(ctx, etcdAddress, etcdKeys, size))
	}
	return fmt.Errorf("no task is called %s", task)
}

func answer[T any](value T, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(value)
}
