package testutil

import "testing"

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns value, and panics if err is not nil. It takes a call's two results directly, so it cannot take t.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
