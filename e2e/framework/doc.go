//go:build e2e

// Package framework is what the scenarios in e2e share: it boots lab nodes, makes clusters of them, runs scripts on them,
// injects faults and checks the results. docs/lab.md describes the lab.
//
// A scenario is mostly shell scripts. Node.Sh runs one that must succeed, and Node.Run one that may fail. Constants and
// functions such as ListStaticPods and AddFlag only supply a script's text. The names of checks say when they look:
//
//   - Expect checks the present state, or does something and checks the result.
//   - Wait polls until a condition holds, and fails the test after WaitTimeout.
//   - Forbid returns at once, and fails the test if something happens before the test ends.
//
// The working directory must be e2e/, or another directory next to bin/. See BinDir.
package framework
