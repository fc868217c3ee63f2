package recovery

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func TestARefusedTaskEndsTheWaitAndAnOutageDoesNot(t *testing.T) {
	refusal := apierrors.NewForbidden(corev1.Resource("pods"), "canary", errors.New("exceeded quota"))
	for name, apiIsDown := range map[string]bool{"a refusal": false, "an outage": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				results := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.LeadersConfigMap}}
				client := fake.NewClientset(results)
				client.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
					return action.GetVerb() != "get" && (apiIsDown || action.GetNamespace() != names.Namespace), nil, refusal
				})
				r := &recoverer{}
				r.Client = client
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				warnings := make(chan string, 2)
				err := r.testLeaders(ctx, nil, func(warning string) { warnings <- warning })
				switch {
				case apiIsDown && (err == nil || len(warnings) > 0):
					t.Errorf("got %v and %d warnings", err, len(warnings))
				case !apiIsDown && (err != nil || len(warnings) != 2 || !strings.Contains(<-warnings, "exceeded quota")):
					t.Errorf("got %v, or no warning of each leader that gives the reason", err)
				}
			})
		})
	}
}
