package cri

import (
	"testing"
	"testing/synctest"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestOnlyAnOldContainerThatNeverStartedIsAbandoned(t *testing.T) {
	for _, test := range []struct {
		state runtimeapi.ContainerState
		age   time.Duration
		want  bool
	}{
		{runtimeapi.ContainerState_CONTAINER_CREATED, time.Minute, true},
		{runtimeapi.ContainerState_CONTAINER_CREATED, time.Second, false},
		{runtimeapi.ContainerState_CONTAINER_UNKNOWN, time.Minute, false},
		{runtimeapi.ContainerState_CONTAINER_RUNNING, time.Minute, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			container := &runtimeapi.Container{State: test.state, CreatedAt: time.Now().Add(-test.age).UnixNano()}
			if got := isAbandoned(container); got != test.want {
				t.Errorf("%s for %s: got %t", test.state, test.age, got)
			}
		})
	}
}
