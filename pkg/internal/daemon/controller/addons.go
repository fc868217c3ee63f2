package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	addonPoll = 500 * time.Millisecond
	// addonPatience is how long a change is polled quickly. One that takes longer waits for a node or for its owner.
	addonPatience = 2 * time.Minute
)

// addonGuard carries out addon.Decide for kube-proxy or CoreDNS.
type addonGuard struct {
	*controller
	name string
	// seen identifies the add-on's content at the last sync, and since is when that changed or the guard last acted.
	seen  string
	since time.Time
	// completeAt is when the workload last lacked no pod, or changed.
	completeAt time.Time
}

// guardAddon tries each change of an add-on, and undoes one that fails, until ctx ends.
func (c *controller) guardAddon(ctx context.Context, name string) {
	g, due := &addonGuard{controller: c, name: name}, wait.NewTrigger()
	// These watches only trigger a sync, which reads the API itself.
	kube.Watch(ctx, kube.Query{
		Client: c.client.CoreV1().RESTClient(), Resource: "configmaps", Namespace: names.Namespace, Fields: kube.ByName(name),
	}, &corev1.ConfigMap{}, due.Raise)
	g.watchWorkload(ctx, due.Raise)
	due.Loop(ctx, func(ctx context.Context) time.Duration {
		began := time.Now()
		action, err := kube.WithRequestTimeout(ctx, g.sync)
		switch {
		case apierrors.IsNotFound(err): // the cluster does not have this add-on, or bootlet's objects are not updated yet
			return time.Minute
		case err != nil && !apierrors.IsConflict(err):
			c.Log.Warn("could not check an add-on", "name", name, "error", err)
			return 10 * addonPoll
		case err == nil && action == addon.Nothing:
			return recheckPeriod
		case time.Since(g.since) > addonPatience:
			return 20 * addonPoll
		}
		// A sync lists a pod for each node. A pause in proportion to its duration limits the load.
		return addonPoll + 4*time.Since(began)
	})
}

// sync makes one decision and carries it out.
func (g *addonGuard) sync(ctx context.Context) (addon.Action, error) {
	configMaps := g.client.CoreV1().ConfigMaps(names.Namespace)
	config, configErr := configMaps.Get(ctx, g.name, metav1.GetOptions{})
	records, recordsErr := configMaps.Get(ctx, names.AddonsConfigMap, metav1.GetOptions{})
	w, workloadErr := g.readWorkload(ctx)
	if err := cmp.Or(configErr, recordsErr, workloadErr); err != nil {
		return addon.Nothing, err
	}
	if !ownobjects.IsBootlets(w.object) {
		return addon.Nothing, nil
	}
	if seen := fmt.Sprint(config.ResourceVersion, w.object.GetUID(), w.object.GetGeneration()); seen != g.seen {
		g.seen, g.since, g.completeAt = seen, time.Now(), time.Now()
	} else if !w.observed.Lacking {
		g.completeAt = time.Now()
	}
	record := addon.ParseRecord(records, g.name)
	observed := w.observed
	observed.Template, observed.Config, observed.ConfigVersion = *w.template.DeepCopy(), config.Data, config.ResourceVersion
	observed.ConfigExpected, observed.ConfigEditedAt = config.Annotations[names.ExpectedFailuresAnnotation], dataEditedAt(config)
	observed.UnchangedFor, observed.LackingFor = time.Since(g.since), time.Since(g.completeAt)
	decision := addon.Decide(record, observed, time.Now())
	// The pods are listed only for a change that is under way.
	if decision.Action == addon.Wait {
		var err error
		if observed.Pods, observed.Away, err = g.readPods(ctx, w); err != nil {
			return addon.Wait, err
		}
		decision = addon.Decide(record, observed, time.Now())
	}
	return decision.Action, g.act(ctx, decision, w, config)
}

// dataEditedAt returns when a manager of the ConfigMap's data last wrote it.
func dataEditedAt(config *corev1.ConfigMap) (at time.Time) {
	for _, entry := range config.ManagedFields {
		if entry.Time != nil && entry.Time.After(at) && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:data"`) {
			at = entry.Time.Time
		}
	}
	return at
}

func (g *addonGuard) act(ctx context.Context, decision addon.Decision, w addonWorkload, config *corev1.ConfigMap) error {
	switch decision.Action {
	case addon.TryConfig:
		g.Log.Info("rolling out an add-on's changed ConfigMap", "name", g.name)
		metav1.SetMetaDataAnnotation(&w.template.ObjectMeta, addon.ConfigAnnotation, config.ResourceVersion)
		delete(w.template.Annotations, addon.ConfigExpectedAnnotation)
		if expected, has := config.Annotations[names.ExpectedFailuresAnnotation]; has {
			w.template.Annotations[addon.ConfigExpectedAnnotation] = expected
		}
		return w.update(ctx)
	case addon.ReplacePod:
		g.since = time.Now()
		return g.client.CoreV1().Pods(names.Namespace).Delete(ctx, decision.Pod, metav1.DeleteOptions{})
	case addon.Prove:
		return kube.Publish(ctx, g.client, names.AddonsConfigMap, g.name, decision.Record)
	case addon.Undo:
		return g.undo(ctx, decision.Record, w, config)
	}
	return nil
}

// undo stores the failed version, so that the user's edit is not lost, and then restores the proven one.
func (g *addonGuard) undo(ctx context.Context, record addon.Record, w addonWorkload, config *corev1.ConfigMap) error {
	g.Log.Warn("undoing a change of an add-on", "name", g.name, "reason", record.Undone.Why)
	if err := kube.Publish(ctx, g.client, names.AddonsConfigMap, g.name, record); err != nil {
		return err
	}
	config.Data = record.Proven.Config
	if _, err := g.client.CoreV1().ConfigMaps(names.Namespace).Update(ctx, config, metav1.UpdateOptions{}); err != nil {
		return err
	}
	// This comes before the template, so that an interrupted undo repeats it.
	if err := g.restartPodsOfFailedConfig(ctx, *record.Undone, w); err != nil {
		return err
	}
	*w.template = record.Proven.Template
	if err := w.update(ctx); err != nil || g.name != names.CoreDNS {
		return err
	}
	// A kubelet refreshes a pod's ConfigMap at once if the pod changes. A Corefile with `reload` might else read the failed one.
	pods, err := g.client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.selector})
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"bootlet.io/config-restored":%q}}}`, ui.Time(record.Undone.At))
	for _, pod := range pods.Items {
		_, patchErr := g.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		err = errors.Join(err, kube.IgnoreNotFound(patchErr))
	}
	return err
}

func (g *addonGuard) restartPodsOfFailedConfig(ctx context.Context, undone addon.Undone, w addonWorkload) error {
	pods, _, err := g.readPods(ctx, w)
	for _, name := range undone.PodsToRestart(pods) {
		err = errors.Join(err, kube.IgnoreNotFound(g.client.CoreV1().Pods(names.Namespace).Delete(ctx, name, metav1.DeleteOptions{})))
	}
	return err
}
