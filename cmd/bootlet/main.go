// Command bootlet bootstraps and manages a self-hosted Kubernetes cluster.
package main

import (
	"os"

	"github.com/bootlet/bootlet/pkg/cli"
)

func main() {
	ctx, stop := handleSignals()
	status := cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
