package selfupgrade

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	testPeriod   = 3
	testDeadline = 8
	testOffline  = 4
)

func second(n int) seat.Instant { return seat.Instant(time.Duration(100+n) * time.Second) }

// begun has just ended an agent that had ended twice before, on a node with one fallback behind it.
func begun() trial {
	return trial{offlineTimeout: testOffline * time.Second, fallbacks: 1}.
		beginStage(stage{testPeriod * time.Second, testDeadline * time.Second}, second(0), daemon{name: "agent", exits: 2})
}

// observationOf returns the observation that a letter stands for.
func observationOf(letter rune) observation {
	agent := daemon{name: "agent", process: linux.Process{PID: 7, Start: "1"}, onCandidate: true, exits: 3}
	e := observation{fallbacks: 1}
	switch letter {
	case '-':
		agent.process, agent.onCandidate = linux.Process{}, false
	case 'w':
		agent.onCandidate = false
	case 'p':
		agent.process.Start = "2"
	case 'x':
		agent.exits++
	case 'l':
		e.firstProblem = "no seat"
	case 'o':
		e.apiProblem = "refused"
	case 'f':
		e.fallbacks, e.fallbackReason = 2, "it hung"
	case '?':
		return observation{queryFailed: true, fallbacks: 1}
	case 'g':
		return e
	}
	e.daemons = []daemon{{name: "bystander", exits: 9}, agent}
	return e
}

// play returns the first result, and how much of the story it took.
func play(t trial, story string) (trialResult, int) {
	for i, letter := range story {
		var v trialResult
		if t, v = t.evaluate(observationOf(letter), second(i+1)); v != (trialResult{}) {
			return v, i + 1
		}
	}
	return trialResult{}, len(story)
}

func TestTrialResult(t *testing.T) {
	for _, c := range []struct{ name, story, failure string }{
		{"healthy for the period", "....", ""},
		{"slow to start", "--wl....", ""},
		{"a break begins the period again", "..l....", ""},
		{"a failed query is no end", "..?....", ""},
		{"a short outage", "ooo....", ""},
		{"a period that began in time ends late", "llllll....", ""},
		{"it ends unseen", "-x", "agent ended"},
		{"it ends", "..-", "agent ended"},
		{"another process takes its place", "..p", "agent ended"},
		{"it changes during a failed query", ".?p", "agent ended"},
		{"its pod goes", ".g", "agent ended"},
		{"it never starts", "--------", "after 8s, agent does not run on it"},
		{"it runs another program", "wwwwwwww", "does not run on it"},
		{"the node never gets healthy", "llllllll", "after 8s, no seat"},
		{"it flaps", "...l...l", "no seat"},
		{"nothing is known", "????????", "could not be examined"},
		{"the API stays away", ".oooo", "could not reach the API for 4s: refused"},
		{"a kubelet fails", "..f", "it hung"},
	} {
		v, took := play(begun(), c.story)
		if took != len(c.story) || v.passed != (c.failure == "") || !strings.Contains(v.failure, c.failure) {
			t.Errorf("%s: %+v after %d of %q", c.name, v, took, c.story)
		}
	}
}

func TestALaterStageStillWatchesEarlierDaemons(t *testing.T) {
	first, _ := begun().evaluate(observationOf('.'), second(0))
	if v, _ := play(first.beginStage(first.stage, second(0)), "p"); v.culprit != "agent" {
		t.Errorf("a daemon that changed by itself: %+v", v)
	}
	if v, _ := play(first.beginStage(first.stage, second(0), observationOf('.').daemons[1]), "-xxxx"); !v.passed {
		t.Errorf("a daemon that was ended again: %+v", v)
	}
}

func TestEveryTrialEndsAndOnlyASoundOnePasses(t *testing.T) {
	const letters = "................-wpxlllooo?gf"
	random := rand.New(rand.NewPCG(1, 2))
	passes, shared := 0, begun() // evaluate must leave it as it is
	for range 5000 {
		var text strings.Builder
		for range testDeadline + testPeriod {
			text.WriteByte(letters[random.IntN(len(letters))])
		}
		v, took := play(shared, text.String())
		story := text.String()[:took]
		if v.passed == (v.failure != "") {
			t.Fatalf("%q gives %+v", story, v)
		}
		sound := strings.Trim(story, ".") == ""
		if sound && !v.passed {
			t.Fatalf("%q fails: %s", story, v.failure)
		}
		if !v.passed {
			continue
		}
		passes++
		// From the first sight of a process on the candidate, there is no other.
		since := story[strings.IndexAny(story, ".lop"):]
		if took <= testPeriod || strings.Trim(story[took-testPeriod-1:], ".p") != "" || strings.ContainsAny(story, "xf") ||
			strings.ContainsAny(since, "-g") || strings.Contains(since, "p") && strings.ContainsAny(since, ".low") {
			t.Fatalf("%q passes", story)
		}
	}
	if passes == 0 {
		t.Error("no story passed")
	}
}
