package wait

import "context"

// Call returns what do returns, or the cause of ctx as soon as that ends.
// It is for reads that no context can interrupt, as of a pipe or a terminal. Such a read is left running.
func Call[T any](ctx context.Context, do func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := do()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
