package systemd

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

func TestOnlyAMissingUnitIsIgnored(t *testing.T) {
	for name, ignored := range map[string]bool{managerName + ".NoSuchUnit": true, "org.freedesktop.DBus.Error.AccessDenied": false} {
		if err := ignoreMissing(fmt.Errorf("stop: %w", dbus.Error{Name: name})); (err == nil) != ignored {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestAnUnansweredQuestionNeitherHidesAYesNorCountsAsOne(t *testing.T) {
	silent := func(context.Context) bool { <-t.Context().Done(); return true }
	answer := func(yes bool) func(context.Context) bool { return func(context.Context) bool { return yes } }
	if !anyTrue(t.Context(), time.Hour, silent, answer(true)) {
		t.Error("the yes was lost")
	}
	if anyTrue(t.Context(), time.Millisecond, silent, answer(false)) {
		t.Error("silence was taken for a yes")
	}
}
