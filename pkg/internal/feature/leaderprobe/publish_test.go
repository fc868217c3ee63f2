package leaderprobe

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

func TestARefusedTestObjectIsPublishedAndIsNoResult(t *testing.T) {
	for name, last := range map[string]string{"no result": "", "a result": `{"working":false,"host":"a","began":"1999-01-01T00:00:00Z"}`} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				before := emptyResults()
				before.Data = map[string]string{names.Scheduler: last}
				client, began := fake.NewClientset(before), time.Now()
				c := testProber(client)
				refusedAtFirst := func(context.Context) (testObject, error) {
					if time.Since(began) < time.Minute {
						return testObject{}, errors.New("policy 'limits' denied request")
					}
					return testObject{processed: func(context.Context) (bool, error) { return true, nil }}, nil
				}
				go c.probeLoop(t.Context(), names.Scheduler, wait.NewTrigger(), func(ctx context.Context) (bool, error) {
					return c.probe(ctx, names.Scheduler, refusedAtFirst)
				})
				lookAt := func(elapsed time.Duration) (result report.LeaderResult, saysWhy bool) {
					time.Sleep(elapsed - time.Since(began))
					now := publishedResults(t, client)
					return report.ParseLeaderResults(now)[names.Scheduler], strings.Contains(now.Data[names.Scheduler], "'limits'")
				}

				if _, saysWhy := lookAt(time.Second); saysWhy {
					t.Error("one failure is published")
				}
				want := report.ParseLeaderResults(before)[names.Scheduler]
				if got, saysWhy := lookAt(30 * time.Second); !saysWhy || got.Working || !got.Began.Equal(want.Began) || got.Host != want.Host {
					t.Errorf("while the test object is refused: result %+v, and the reason is published: %t", got, saysWhy)
				}
				if got, saysWhy := lookAt(2 * time.Minute); saysWhy || !got.Working {
					t.Errorf("afterwards: result %+v, and the reason is published: %t", got, saysWhy)
				}
			})
		})
	}
}
