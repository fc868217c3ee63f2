package apiproxy

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestDialFirst(t *testing.T) {
	for name, test := range map[string]struct {
		backends  []string
		headStart time.Duration
		want      string
	}{
		"the first":          {[]string{"up", "also up"}, time.Hour, "up"},
		"past a refusal":     {[]string{"refusing", "up"}, time.Hour, "up"},
		"past a dead server": {[]string{"dead", "dead", "up"}, time.Millisecond, "up"},
		"a slow one at last": {[]string{"slow", "refusing"}, time.Millisecond, "slow"},
		"all refuse":         {[]string{"refusing", "refusing"}, time.Hour, ""},
		"none":               {},
	} {
		refused := make(chan struct{}, len(test.backends))
		_, got, err := dialFirst(t.Context(), func(ctx context.Context, _, backend string) (net.Conn, error) {
			switch backend {
			case "refusing":
				refused <- struct{}{}
				return nil, errors.New("refused")
			case "dead":
				<-ctx.Done()
				return nil, ctx.Err()
			case "slow":
				<-refused
			}
			conn, _ := net.Pipe()
			return conn, nil
		}, test.backends, test.headStart)
		if got != test.want || (err != nil) != (got == "") {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestALateConnectionIsClosed(t *testing.T) {
	late, far := net.Pipe()
	testutil.NoError(t, far.SetDeadline(time.Now().Add(waitTimeout)))
	chosen := make(chan struct{})
	_, _, err := dialFirst(t.Context(), func(_ context.Context, _, backend string) (net.Conn, error) {
		if backend == "late" {
			<-chosen
			return late, nil
		}
		conn, _ := net.Pipe()
		return conn, nil
	}, []string{"late", "up"}, time.Millisecond)
	testutil.NoError(t, err)
	close(chosen)
	_, err = io.ReadAll(far)
	testutil.NoError(t, err)
}
