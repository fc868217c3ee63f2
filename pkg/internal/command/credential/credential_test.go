package credential

import (
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestCheck(t *testing.T) {
	testutil.NoError(t, Request{"Zoë O: #1", []string{names.AdminsGroup}, MinLifetime}.Check())
	for want, request := range map[string]Request{
		`"" cannot be a user`:                      {"", nil, time.Hour},
		`"a\nb" cannot be a user`:                  {"a\nb", nil, time.Hour},
		"1 to 64 printable":                        {"a", []string{strings.Repeat("g", 65)}, time.Hour},
		"system:masters is one of Kubernetes' own": {"a", []string{"system:masters"}, time.Hour},
		"system:node:a is one of Kubernetes' own":  {"system:node:a", nil, time.Hour},
		"--ttl: 1m0s is out of range":              {"a", nil, time.Minute},
		"cannot revoke":                            {"a", nil, MaxLifetime + time.Second},
	} {
		testutil.ErrorContains(t, request.Check(), want)
	}
}
