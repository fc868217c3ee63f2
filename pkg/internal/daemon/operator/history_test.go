package operator

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const (
	secretsPath = "/api/v1/namespaces/bootlet-operations/secrets"
	// The flag's name does not show that its value is a secret.
	fileWithSecret = `{"scheduler": {"extraArgs": ["--vmodule=hunter2=1"]}}`
)

// expectNoPlainText looks at all but the scheduler's DaemonSet, which has to carry its flags. A Secret's data is base64.
func (c *cluster) expectNoPlainText() {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, data := range c.objects {
		if strings.Contains(string(data), "hunter2") && path.Base(key) != "kube-scheduler" {
			c.t.Errorf("%s holds %s", key, data)
		}
	}
}

func (c *cluster) schedulerHasFlag() bool {
	return strings.Contains(fmt.Sprint(read[object](c.api, "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-scheduler")), "hunter2")
}

func TestACommandsClusterFileIsStoredOnlyInASecret(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		op := testutil.Must(c.adminClient().Create(t.Context(), "upgrade", specOf(`{"upgrade": {"config": `+fileWithSecret+`}}`)))
		c.expectNoPlainText()
		c.untilPhase(op.Name, v1alpha1.Succeeded)
		c.expectNoPlainText()
		name := fmt.Sprint(convert[object](op.Spec.Upgrade)["configSecret"])
		owners := read[corev1.Secret](c.api, secretsPath+"/"+name).OwnerReferences
		if !c.schedulerHasFlag() || len(owners) != 1 || owners[0].UID != op.UID {
			t.Errorf("the Secret's owners are %v\n%s", owners, c.text(op.Name))
		}
	})
}

func TestAStoredOperationLosesItsPlainTextAndContinues(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.stop()
		for name, phase := range map[string]v1alpha1.Phase{"op": v1alpha1.Queued, "past": v1alpha1.Succeeded} {
			c.create(name, specOf(`{"paused": true, "upgrade": {"config": `+fileWithSecret+`}}`))
			c.patch(operationsPath+"/"+name, object{
				"metadata": object{"annotations": object{corev1.LastAppliedConfigAnnotation: fileWithSecret}},
				"status":   object{"phase": phase, "changes": []string{"scheduler.extraArgs: + --vmodule=hunter2=1"}},
			})
		}
		c.start()
		c.untilPhase("op", v1alpha1.Paused)
		c.expectNoPlainText()
		c.steer(v1alpha1.Controls{Paused: new(false)})
		c.untilPhase("op", v1alpha1.Succeeded)
		if !c.schedulerHasFlag() || !slices.Equal(c.status("past").Changes, []string{"scheduler.extraArgs: + --vmodule=***"}) {
			t.Error(c.text("op"), c.text("past"))
		}
	})
}

func TestAUsersSecretMustBeThereAndStayAsItWasPlanned(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		write := func(key, file string) {
			c.patch(secretsPath+"/mine", corev1.Secret{Data: map[string][]byte{key: []byte(file)}})
		}
		expect := func(name string, phase v1alpha1.Phase, says string) {
			t.Helper()
			c.create(name, specOf(`{"paused": true, "upgrade": {"configSecret": "mine"}}`))
			c.untilPhase(name, phase)
			if !strings.Contains(c.text(name)+c.status(name).Message, says) {
				t.Error(c.text(name), c.status(name).Message)
			}
		}
		expect("a", v1alpha1.Refused, "there is no Secret bootlet-operations/mine")
		write("config.yaml", "{}")
		expect("b", v1alpha1.Refused, "has no cluster.yaml")
		write("cluster.yaml", "\ufeff# mine\r\nextraSANs:\r\n  - api.example\r\n")
		expect("op", v1alpha1.Paused, "extraSANs: + api.example")
		write("cluster.yaml", fileWithSecret)
		c.steer(v1alpha1.Controls{Paused: new(false)})
		c.untilPhase("op", v1alpha1.Failed)
		if message := c.status("op").Message; !strings.Contains(message, "has changed since the plan") {
			t.Error(message)
		}
	})
}

func TestOnlyTheLastFinishedOperationsOfCommandsAreKept(t *testing.T) {
	for _, adopted := range []bool{false, true} {
		simulate(t, adopted, func(t *testing.T, c *cluster) {
			c.stop()
			add := func(name, generateName string, phase v1alpha1.Phase) {
				time.Sleep(time.Second)
				c.create(name, specOf(fmt.Sprintf(`{"reboot": {"nodes": ["w-1"]}, "paused": true, "dryRun": %t}`, phase == v1alpha1.Planned)))
				c.patch(operationsPath+"/"+name, object{"metadata": object{"generateName": generateName}, "status": object{"phase": phase}})
			}
			add("named", "", v1alpha1.Succeeded)
			add("waiting", "w", v1alpha1.Paused)
			for i := range 22 {
				add(fmt.Sprint("done-", i), "done-", v1alpha1.Succeeded)
			}
			for i := range 21 {
				add(fmt.Sprint("plan-", i), "plan-", v1alpha1.Planned)
			}
			c.start()
			time.Sleep(time.Second)
			for name, kept := range map[string]bool{
				"named": true, "waiting": true, "done-1": false, "done-2": true, "plan-0": false, "plan-1": true,
			} {
				if phase := c.status(name).Phase; kept != (phase != "") {
					t.Errorf("%s is %q", name, phase)
				}
			}
		})
	}
}
