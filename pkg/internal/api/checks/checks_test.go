package checks

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestRegressions(t *testing.T) {
	for name, c := range map[string]struct {
		now              State
		before, expected []Name
		counts           bool
	}{
		"it passed, and fails":        {now: Failing, before: []Name{DNS}, counts: true},
		"it passed, and is unknown":   {now: Unknown, before: []Name{DNS}, counts: true},
		"it passed, and warns":        {now: Warning, before: []Name{DNS}},
		"it still passes":             {now: OK, before: []Name{DNS}},
		"it did not pass before":      {now: Failing, before: []Name{Service}},
		"the user expects it":         {now: Failing, before: []Name{DNS}, expected: []Name{DNS}},
		"the user expects some other": {now: Failing, before: []Name{DNS}, expected: []Name{Service}, counts: true},
	} {
		if got := (Results{{Name: DNS, State: c.now}}).Regressions(c.before, c.expected); (len(got) > 0) != c.counts {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestExpected(t *testing.T) {
	for text, want := range map[string][]Name{
		"":                                    nil,
		"pod-dns":                             {PodDNS},
		" pod-logs, pod-dns\r\n":              {PodDNS, PodLogs},
		"pod-dns pod-dns,,\tpod-files\u00a0,": {PodDNS, PodFiles},
	} {
		if got, err := InPod.Expected(map[string]string{names.ExpectedFailuresAnnotation: text}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"pod-dsn", "secrets", "true"} {
		_, err := InPod.Expected(map[string]string{names.ExpectedFailuresAnnotation: "pod-logs," + text})
		testutil.ErrorContains(t, err, `"`+text+`", which is no check of this component; use pod-start,`)
	}
}

func TestARejectionSuggestsAnAnnotationThatAllowsIt(t *testing.T) {
	failing := Results{PodDNS.From(errors.New("no answer")), PodLogs.From(errors.New("refused"))}
	_, suggestion, _ := strings.Cut(strings.TrimSuffix(failing.Rejection(), ")"), "annotate the change with ")
	key, value, _ := strings.Cut(suggestion, "=")
	if left := failing.Regressions(InPod.Names(), testutil.Must(InPod.Expected(map[string]string{key: value}))); len(left) > 0 {
		t.Errorf("%s leaves %v", suggestion, left)
	}
}

func TestAMessageIsOneShortLine(t *testing.T) {
	message := DNS.From(errors.New("a\nb\x1b[2J" + strings.Repeat("é", 5000))).Message
	if strings.ContainsAny(message, "\n\x1b") || len([]rune(message)) > maxMessage {
		t.Errorf("got %q", message)
	}
}

func TestReplace(t *testing.T) {
	old := Results{DNS.From(nil), PodNetwork.From(nil), Etcd.From(nil)}
	got := old.Replace([]Name{Service, DNS, PodNetwork}, Results{DNS.From(errors.New("no")), Service.From(nil)})
	if !slices.Equal(got.Names(), []Name{Service, DNS, Etcd}) || got.Get(DNS).State != Failing || old.Get(DNS).State != OK {
		t.Errorf("got %v from %v", got, old)
	}
	// Nil means a release with no checks.
	if Results(nil).Replace(nil, nil) == nil {
		t.Error("the result is nil")
	}
}

func TestTheManualDescribesEachCheck(t *testing.T) {
	page := string(testutil.Must(os.ReadFile("../../../../docs/health.md")))
	for _, tier := range []Tier{OnHost, InPod, OnAPIServer, OnLeader, OnAddon} {
		for _, name := range tier.Names() {
			if !strings.Contains(page, "\n| `"+string(name)+"` |") {
				t.Errorf("docs/health.md has no row for %s", name)
			}
		}
	}
}
