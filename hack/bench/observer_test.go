package main

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnObserverAnswersOnceItIsStopped(t *testing.T) {
	o, err := startObserver[int](exec.CommandContext(t.Context(), "sh", "-c", `echo '"aGk="'; cat; echo 7`), "task")
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if answer, err := o.stop(); string(o.greeting) != "hi" || answer != 7 || err != nil {
			t.Errorf("got %q, %d, %v", o.greeting, answer, err)
		}
	}
}

func TestAnObserverThatFailsSaysWhy(t *testing.T) {
	for _, greeting := range []string{"", "echo null;"} {
		o, err := startObserver[int](exec.CommandContext(t.Context(), "sh", "-c", greeting+"echo no kubelet >&2; exit 1"), "task")
		if err == nil {
			_, err = o.stop()
		}
		if err == nil || !strings.Contains(err.Error(), "task: no kubelet") {
			t.Errorf("after %q: got %v", greeting, err)
		}
	}
}

func TestRequestsCountOnlyOnceBothReplicasHaveAnswered(t *testing.T) {
	replies := []string{"", "a", "a", "b", "a", "", "b"}
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply := replies[served.Add(1)-1]
		if reply == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write([]byte(reply))
	}))
	defer server.Close()
	count, err := sendRequests(t.Context(), server.URL, func([]byte) func() bool {
		return func() bool { return int(served.Load()) == len(replies) }
	})
	if err != nil || count.Sent != 3 || len(count.Failures) != 1 {
		t.Errorf("got %+v, %v", count, err)
	}
}

func TestOnlyALastingContainerCountsAsRestarted(t *testing.T) {
	before, err := lastingContainers(`{"containers": [
		{"id": "1", "metadata": {"name": "kubelet"}}, {"id": "2", "metadata": {"name": "canary"}},
		{"id": "3", "metadata": {"name": "web"}}, {"id": "4", "metadata": {"name": "etcd"}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	after := []string{"etcd/4", "web/5"}
	if lost := missingFrom(after, before); !slices.Equal(lost, []string{"web/3"}) {
		t.Errorf("got %v", lost)
	}
}
