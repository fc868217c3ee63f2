package operator

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func renewal() v1alpha1.Spec {
	return v1alpha1.Spec{Job: v1alpha1.Job{RenewCertificates: &v1alpha1.RenewCertificates{}}}
}

func rebootOf(nodes ...string) v1alpha1.Spec {
	return v1alpha1.Spec{Job: v1alpha1.Job{Reboot: &v1alpha1.Reboot{Nodes: nodes}}}
}

func busy() v1alpha1.StepResult { return v1alpha1.StepResult{State: v1alpha1.StateRunning} }

func TestOneOperationRunsAtATime(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.answers["cp Renew"] = busy()
		c.create("b", renewal())
		c.untilTaken("b: cp Renew")
		c.create("a", rebootOf("w-1"))
		plan := rebootOf("w-2")
		plan.DryRun = true
		c.create("dry", plan)
		c.untilPhase("a", v1alpha1.Queued)
		c.untilPhase("dry", v1alpha1.Planned)

		clear(c.answers)
		c.untilPhase("a", v1alpha1.Succeeded)
		c.wantTaken("b: cp Renew", "b: w-1 Renew", "b: w-2 Renew", "a: w-1 Reboot")
		if left := c.order("w-1"); left.ID != "" {
			t.Errorf("%s is left", left.ID)
		}
	})
}

func TestAFailureWaitsForARetryOrASkip(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.answers["cp Renew"] = v1alpha1.StepResult{State: v1alpha1.StateFailed, Message: "disk\x1bfull" + strings.Repeat("!", 9000)}
		c.create("op", renewal())
		c.untilPhase("op", v1alpha1.Failed)
		if message := c.status("op").Message; !strings.Contains(message, "node cp: disk full") || len(message) > 1000 {
			t.Errorf("%q", message)
		}
		c.steer(v1alpha1.Controls{Retry: 1})
		c.until("a second failure", func() bool { s := c.status("op"); return s.Retry == 1 && s.Phase == v1alpha1.Failed })
		c.steer(v1alpha1.Controls{Skip: []int{1}, Paused: new(true)})
		c.untilPhase("op", v1alpha1.Paused)
		c.wantTaken("op: cp Renew", "op: cp Renew")

		c.setReady("w-1", corev1.ConditionUnknown)
		c.steer(v1alpha1.Controls{Paused: new(false)})
		c.untilPhase("op", v1alpha1.Succeeded)
		if message := c.status("op").Message; message != "done; skipped steps: 1; away, and left out: w-1" {
			t.Error(message)
		}
	})
}

func TestANewControllerResumesAReboot(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.answers["w-1 Reboot"] = busy()
		c.create("op", rebootOf("w-1", "w-2"))
		c.untilTaken("op: w-1 Reboot")
		c.setReady("w-1", corev1.ConditionUnknown)
		c.stop()
		c.start()
		time.Sleep(time.Minute)
		if !c.node("w-1").Spec.Unschedulable || c.order("w-1").ID == "" || c.order("w-2").ID != "" {
			t.Errorf("it has not waited for the node: %+v", c.status("op"))
		}
		clear(c.answers)
		c.setReady("w-1", corev1.ConditionTrue)
		c.untilPhase("op", v1alpha1.Succeeded)
		c.wantTaken("op: w-1 Reboot", "op: w-2 Reboot")
		if c.node("w-1").Spec.Unschedulable || c.node("w-2").Spec.Unschedulable {
			t.Error("a cordon is left")
		}
	})
}

func TestANewControllerRequiresTheChecksThatPassedBeforeTheStep(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		setDNS := func(err error) {
			status := testutil.Must(json.Marshal(report.Node{Checks: checks.Results{checks.Service.From(nil), checks.DNS.From(err)}}))
			c.patch(nodesPath+"/w-1", object{"metadata": object{"annotations": object{names.StatusAnnotation: string(status)}}})
		}
		setDNS(nil)
		c.answers["w-1 Reboot"] = busy()
		c.create("op", rebootOf("w-1", "w-2"))
		c.untilTaken("op: w-1 Reboot")
		time.Sleep(time.Second)
		c.stop()
		setDNS(errors.New("no answer"))
		c.start()
		clear(c.answers)
		c.until("the failing check", func() bool {
			return slices.ContainsFunc(c.status("op").Steps, func(s v1alpha1.Step) bool { return strings.Contains(s.Message, "check dns fails") })
		})
		c.wantTaken("op: w-1 Reboot")
		setDNS(nil)
		c.untilTaken("op: w-2 Reboot")
	})
}

func TestAnAbortedRebootLeavesNoCordon(t *testing.T) {
	for name, restart := range map[string]bool{"under one controller": false, "between two controllers": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, false, func(_ *testing.T, c *cluster) {
				c.answers["w-1 Reboot"] = busy()
				c.create("op", rebootOf("w-1"))
				c.untilTaken("op: w-1 Reboot")
				if restart {
					c.stop()
				}
				c.steer(v1alpha1.Controls{Abort: true})
				if restart {
					c.start()
				}
				c.until("the cordon and the order to go", func() bool { return !c.node("w-1").Spec.Unschedulable && c.order("w-1").ID == "" })
			})
		})
	}
}

func TestASkippedNodeStepIsWithdrawnBeforeTheNextThoughTheAPIFails(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.answers["w-1 Reboot"], c.answers["w-2 Reboot"] = busy(), busy()
		c.create("op", rebootOf("w-1", "w-2"))
		c.untilTaken("op: w-1 Reboot")
		c.mu.Lock()
		c.down = "DELETE " + nodeStepsPath
		c.mu.Unlock()
		c.steer(v1alpha1.Controls{Skip: []int{1}})
		c.untilTaken("op: w-2 Reboot")
		if c.order("w-1").ID != "" {
			t.Error("both nodes are told to reboot")
		}
	})
}

func TestAWorkersChecksumIsNotBelieved(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		found := func(arch, sha string) v1alpha1.StepResult {
			return v1alpha1.StepResult{StepOutputs: v1alpha1.StepOutputs{Kubelets: []v1alpha1.Binary{{Version: "1.34.3", Arch: arch, SHA256: sha}}}}
		}
		c.answers["cp Fetch"] = found("amd64", "genuine")
		c.answers["w-1 Fetch"], c.answers["w-2 Fetch"] = found("amd64", "forged"), found("arm64", "forged")
		c.create("op", v1alpha1.Spec{Job: v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3"}}})
		c.untilTaken("op: w-2 Fetch")
		if told := c.last["w-2"].Kubelets; len(told) != 1 || told[0].SHA256 != "genuine" {
			t.Errorf("the workers are told %v", told)
		}
		c.stop()
		c.start()
		pins := func() string {
			set := read[appsv1.DaemonSet](c.api, "/apis/apps/v1/namespaces/kube-system/daemonsets/kubelet")
			return fmt.Sprint(set.Spec.Template.Spec.Containers[0].Env)
		}
		c.until("the kubelet to be pinned", func() bool { return strings.Contains(pins(), "1.34.3") })
		if all := fmt.Sprint(pins(), c.status("op").StepOutputs); !strings.Contains(pins(), "genuine") || strings.Contains(all, "forged") {
			t.Error(all)
		}
	})
}

func TestAReconfigureIsRecordedAtItsEnd(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		settings := func() operation.Settings {
			return testutil.Must(operation.SettingsOf(read[*corev1.Secret](c.api, "/api/v1/namespaces/kube-system/secrets/"+names.SettingsSecret)))
		}
		file := `{"extraSANs": ["api.example"], "admission": "manual", "scheduler": {"extraArgs": ["--v=4"]},
			"kubeProxy": {"config": {"oomScoreAdj": -900}}}`
		c.answers["cp Record"] = busy()
		c.create("op", v1alpha1.Spec{Job: v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Config: json.RawMessage(file)}}})
		c.untilTaken("op: cp Record")
		if settings().Applied.ExtraSANs != nil || settings().Next().ExtraSANs == nil {
			t.Errorf("before the end: %+v", settings())
		}
		clear(c.answers)
		c.untilPhase("op", v1alpha1.Succeeded)
		if settings().Applied.ExtraSANs == nil || settings().Unfinished != nil {
			t.Errorf("at the end: %+v", settings())
		}
	})
}

func TestAHeldUpgradeStopsForAControlPlaneNodeThatHasJoined(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.create("op", specOf(`{"hold": true, "upgrade": {"version": "1.35.0"}}`))
		c.untilPhase("op", v1alpha1.Paused)
		c.patch(nodesPath+"/w-1", object{"metadata": object{"labels": object{names.ControlPlaneLabel: ""}}})
		c.steer(v1alpha1.Controls{Hold: new(false)})
		c.untilPhase("op", v1alpha1.Failed)
		if s := c.status("op"); !strings.Contains(s.Message, "w-1 has joined") || !s.Steps[s.CurrentStep()].Irreversible {
			t.Error(s.Message)
		}
	})
}

func TestARotationKeepsTheOldCAWhileANodeDependsOnIt(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		next := testutil.Must(pki.NewRotationAuthority("next", time.Now(), time.Hour)).Cert
		c.answers["cp NewAuthorities"] = v1alpha1.StepResult{StepOutputs: v1alpha1.StepOutputs{CA: string(next)}}
		c.create("op", v1alpha1.Spec{Job: v1alpha1.Job{RotateCA: &v1alpha1.RotateCA{}}})
		c.untilPhase("op", v1alpha1.Failed)
		if s := c.status("op"); !strings.Contains(s.Message, "locked out: cp, w-1, w-2") || slices.Contains(c.taken, "op: cp Drop") {
			t.Fatal(s.Message, c.taken)
		}
		c.steer(v1alpha1.Controls{Skip: []int{c.status("op").CurrentStep() + 1}})
		c.untilPhase("op", v1alpha1.Succeeded)
		info := read[corev1.ConfigMap](c.api, "/api/v1/namespaces/kube-public/configmaps/"+names.ClusterInfoConfigMap)
		if last := c.last["w-1"]; last.Action != v1alpha1.Drop || last.CA != string(next) ||
			!strings.Contains(info.Data["kubeconfig"], base64.StdEncoding.EncodeToString(next)) {
			t.Error(last, info.Data)
		}
	})
}

func TestAnAdoptedClustersRightsSuffice(t *testing.T) {
	simulate(t, true, func(t *testing.T, c *cluster) {
		c.patch(nodesPath+"/w-2", object{"metadata": object{"labels": object{names.AdoptedLabel: nil}}})
		c.create("a", renewal())
		c.create("b", rebootOf())
		builds := []v1alpha1.Binary{{Arch: "amd64", URL: "https://example.com"}}
		c.create("c", v1alpha1.Spec{Job: v1alpha1.Job{Bootlet: &v1alpha1.Bootlet{Builds: builds}}})
		c.untilPhase("a", v1alpha1.Refused)
		c.untilPhase("c", v1alpha1.Succeeded)
		c.wantTaken("b: w-1 Reboot", "b: cp Check", "b: cp Reboot", "c: cp Fetch", "c: w-1 Fetch", "c: w-1 TryBootlet", "c: cp TryBootlet")
	})
}
