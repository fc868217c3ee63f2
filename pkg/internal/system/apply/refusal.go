package apply

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// allocationTimeout is how long a Service's address may be refused before the refusal is permanent.
// A server that has not loaded its Service ranges yet refuses every address, with the same error as for one that is in use.
const allocationTimeout = 45 * time.Second

// isPermanent reports whether the same request can never succeed, given how long it has failed in this way.
func isPermanent(err error, failingFor time.Duration) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	status := answer.Status()
	switch {
	case isAllocationFailure(status):
		return failingFor >= allocationTimeout
	case status.Code == http.StatusInternalServerError:
		// An object that does not fit its schema gets a 500 with no reason or cause, as an error of etcd does.
		// Only the text tells them apart. If it changes, the object is retried until the deadline, and the error shown.
		return strings.HasPrefix(status.Message, "failed to create typed patch object")
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsUnsupportedMediaType(err)
}

// isAllocationFailure reports whether the server could not allocate a Service's cluster IP.
func isAllocationFailure(status metav1.Status) bool {
	return status.Reason == metav1.StatusReasonInvalid && status.Details != nil && status.Details.Kind == "Service" &&
		slices.ContainsFunc(status.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "spec.clusterIPs" })
}
