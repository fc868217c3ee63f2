package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

const (
	// eventTTL is how long an API server keeps an Event by default.
	eventTTL  = time.Hour
	maxEvents = 256
)

// queuedEvent is an Event that the agent holds until it can be posted. Most happen while the API is unreachable.
type queuedEvent struct {
	*corev1.Event
	posted bool
}

// Warn posts an Event about a pod, once for each message.
func (a *apiClient) Warn(pod *corev1.Pod, reason, message string) {
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	a.queueEvent(pod.Namespace, string(pod.UID), corev1.Event{
		InvolvedObject: about, Type: corev1.EventTypeWarning, Reason: reason, Message: message, FirstTimestamp: metav1.Now(),
	})
}

// queueSeatEvents queues an Event for each recent change of the seat.
func (a *apiClient) queueSeatEvents(view seatdir.View) {
	for _, change := range view.Changes {
		age := seatdir.Now().Since(change.At)
		if age >= eventTTL {
			continue
		}
		// The UID is the Node's name, as in the kubelet's own Events.
		about := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: a.nodeName, UID: types.UID(a.nodeName)}
		a.queueEvent(metav1.NamespaceDefault, fmt.Sprint(change.At), corev1.Event{
			InvolvedObject: about, Type: eventType(change.Reason), Reason: string(change.Reason), Message: change.Message,
			FirstTimestamp: metav1.NewTime(time.Now().Add(-age)),
		})
	}
}

func eventType(reason seat.Reason) string {
	if reason.Failed() {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}

// queueEvent adds an Event to the queue, unless it is there. The name is a hash of occasion and the message, so
// that a restarted agent does not post the Event twice.
func (a *apiClient) queueEvent(namespace, occasion string, e corev1.Event) {
	e.Namespace = namespace
	e.Name = fmt.Sprintf("bootlet.%.10x", sha256.Sum256([]byte(a.nodeName+occasion+e.Message)))
	e.Source = corev1.EventSource{Component: "bootlet", Host: a.nodeName}
	e.Count, e.LastTimestamp = 1, e.FirstTimestamp

	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = slices.DeleteFunc(a.events, func(old *queuedEvent) bool { return time.Since(old.FirstTimestamp.Time) > eventTTL })
	if !slices.ContainsFunc(a.events, func(old *queuedEvent) bool { return old.Name == e.Name }) {
		a.events = append(a.events[max(0, len(a.events)-maxEvents):], &queuedEvent{Event: &e})
		a.eventsDue.Raise()
	}
}

// postEvents creates the queued Events that are not posted yet.
func (a *apiClient) postEvents(ctx context.Context) error {
	a.mu.Lock()
	events := slices.Clone(a.events)
	a.mu.Unlock()
	client, err := a.client()
	if err != nil {
		return err
	}
	for _, e := range events {
		if e.posted {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		_, err := client.CoreV1().Events(e.Namespace).Create(ctx, e.Event, metav1.CreateOptions{})
		cancel()
		if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsInvalid(err) {
			return err
		}
		e.posted = true
	}
	return nil
}
