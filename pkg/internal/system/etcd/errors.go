package etcd

import (
	"encoding/json"
	"errors"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"
)

// IsNoLeader reports whether a request failed, and at least one member answered that it has no leader.
func IsNoLeader(err error) bool { return errors.Is(err, rpctypes.ErrNoLeader) }

// memberError is why the member at an address did not carry out a request.
type memberError struct {
	address string
	err     error
}

func (e memberError) Error() string { return e.address + ": " + status.Convert(e.err).Message() }

func (e memberError) Unwrap() error { return e.err }

// memberErrors is errors.Join on one line, since the later lines of bootlet's errors are advice.
type memberErrors []error

func (errs memberErrors) Error() string {
	var texts []string
	for _, err := range errs {
		texts = append(texts, err.Error())
	}
	return strings.Join(texts, "; ")
}

func (errs memberErrors) Unwrap() []error { return errs }

// LogMessage returns the message and the error of a line that etcd has logged as JSON, and any other line as it is.
// The other fields are long, and may repeat etcd's flags.
func LogMessage(line string) string {
	var entry struct{ Msg, Error string }
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg == "" {
		return line
	}
	return strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
}
