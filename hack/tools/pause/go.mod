module github.com/bootlet/bootlet/hack/tools/pause

go 1.26.0

tool github.com/bootlet/bootlet/hack/tools/pause
