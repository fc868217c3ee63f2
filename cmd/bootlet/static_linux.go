//go:build cgo

//go:debug netdns=go

package main

// Pods run the host's bootlet inside images that have no C library. A plain `go install` turns cgo
// on wherever there is a C compiler, and would link to one.

// #cgo LDFLAGS: -static
import "C"
