package etcd

import (
	"encoding/json"
	"strings"
)

// LogMessage returns the message and the error of a line that etcd has logged as JSON, and any other line as it is.
// The other fields are long, and may repeat etcd's flags.
func LogMessage(line string) string {
	var entry struct{ Msg, Error string }
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg == "" {
		return line
	}
	return strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
}
