package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// duplicateWindow is how soon after the first signal another counts as the same one.
// timeout(1) signals its child and then the whole process group, and the command must still clean up.
const duplicateWindow = 50 * time.Millisecond

// handleSignals returns a context that the first SIGINT or SIGTERM cancels. The second ends the process.
// It calls os.Exit for that, because the signal's default action in a container or a background job is to ignore it.
func handleSignals() (context.Context, context.CancelFunc) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		first := time.Now()
		for next := range signals {
			if time.Since(first) > duplicateWindow {
				os.Exit(128 + int(next.(syscall.Signal)))
			}
		}
	}()
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}
