package lifecycle_test

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// TestScenarios runs the files in testdata; -rewrite records their output anew.
//
// The directive "new" makes a machine with the default policy of a stdio server.
// Its arguments are remote, lazy, gateway, per-client, one-shot, server-scope, overlap, random=0.5 and
// Field=value for any field of the policy. The directive "run" goes on with the
// same machine. Each line below a directive is one of:
//
//	start [cached]              connected          restart          stop
//	fail [CLASS] [timeout] [retry-after=D]         probe ok|fail    heard
//	send [WORK]                 finish [WORK] OUTCOME [expiry=D]    hold, release
//	call [WORK] OUTCOME         a request that is admitted, sent and finished
//	demand [WORK]               a request that waits; prints the verdict
//	crowded waiting=N           new-entry          measured bytes=N
//	successor-connected         successor-failed
//	wait D                      moves the clock, and ticks at each deadline
//	next                        waits until the next deadline
//	N* LINE; LINE               repeats lines
//
// A line may add name=TOOL, profile=NAME and replica=N. The output has a ' for each replica after the first.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var s *scenario
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "new" {
				s = newScenario(t, d.CmdArgs)
			}
			s.t = t
			s.out.Reset()
			for line := range strings.Lines(d.Input) {
				times := 1
				if count, rest, repeats := strings.Cut(line, "*"); repeats {
					times, line = must(strconv.Atoi(count)), rest
				}
				for range times {
					for command := range strings.SplitSeq(line, ";") {
						s.do(strings.Fields(command))
					}
				}
			}
			return s.out.String()
		})
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func epoch() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) }

func resolve(entry config.Server) *config.Server {
	entry.Name, entry.Command = "s", "s"
	return new(new(config.Config).Resolve(entry))
}

type scenario struct {
	t       *testing.T
	machine *lifecycle.Machine
	now     time.Time
	probe   int
	said    []string
	out     strings.Builder
}

func newScenario(t *testing.T, args []datadriven.CmdArg) *scenario {
	var entry config.Server
	var role lifecycle.Role
	random := 0.5
	for _, arg := range args {
		switch arg.Key {
		case "remote":
			entry.URL = "https://example.com/mcp"
		case "lazy":
			entry.Lazy = true
		case "per-client":
			entry.Share = config.ShareClient
		case "gateway":
			role.Gateway = true
		case "one-shot":
			role.OneShot = true
		case "random":
			random = must(strconv.ParseFloat(arg.Vals[0], 64))
		case "server-scope":
			entry.Policy.BreakerScope = config.BreakerPerServer
		case "transient", "temporary":
			entry.Policy.Restart = config.Restart(arg.Key)
		case "overlap":
			entry.Policy.Overlap = config.Yes
		default:
			reflect.ValueOf(&entry.Policy).Elem().FieldByName(arg.Key).SetInt(number(arg.Vals[0]))
		}
	}
	rules := lifecycle.RulesFor(resolve(entry), role)
	return &scenario{t: t, now: epoch(), machine: lifecycle.New(epoch(), rules, func() float64 { return random })}
}

func number(text string) int64 {
	if text == "off" {
		return config.Off
	}
	if d, err := time.ParseDuration(text); err == nil {
		return int64(d)
	}
	return must(strconv.ParseInt(text, 10, 64))
}

// event reads the words that follow a command.
func (s *scenario) event(words []string) lifecycle.Event {
	ev := lifecycle.Event{Call: lifecycle.Call{Profile: "p", Tool: "t"}}
	for _, word := range words {
		word, value, _ := strings.Cut(word, "=")
		class := slices.Index([]string{"transient", "permanent", "auth", "expired"}, word)
		work := slices.Index([]string{"tool", "read", "internal"}, word)
		outcome := slices.Index([]string{"answered", "tool-error", "refused", "broken", "unanswered", "stalled", "lost", "unwritten", "withdrawn", "unauthorized", "abandoned"}, word)
		switch {
		case class >= 0:
			ev.Class = failure.Class(class)
		case work >= 0:
			ev.Call.Work = lifecycle.Work(work)
		case outcome >= 0:
			ev.Outcome = lifecycle.Outcome(outcome)
		case word == "retry-after":
			ev.RetryAfter = time.Duration(number(value))
		case word == "expiry":
			ev.Expiry = s.now.Add(time.Duration(number(value)))
		case word == "name":
			ev.Call.Tool = value
		case word == "profile":
			ev.Call.Profile = value
		case word == "replica":
			ev.Replica = int(number(value))
		case word == "waiting":
			ev.Waiting = int(number(value))
		case word == "bytes":
			ev.Bytes = number(value)
		case word == "cached":
			ev.Listed = true
		case word == "timeout":
			ev.TimedOut = true
		case word == "clean":
			ev.Clean = true
		case word == "ok" || word == "fail":
			ev.Probe, ev.OK = s.probe, word == "ok"
		default:
			s.t.Fatalf("unknown word %q", word)
		}
	}
	return ev
}

func (s *scenario) do(words []string) {
	switch words[0] {
	case "wait":
		s.waitUntil(s.now.Add(time.Duration(number(words[1]))))
		return
	case "next":
		if s.machine.Deadline().IsZero() {
			s.print("next", "never")
		} else {
			s.waitUntil(s.machine.Deadline())
		}
		return
	case "demand":
		s.step(lifecycle.Demand, lifecycle.Event{})
		s.said = append(s.said, s.verdict(s.machine.Admit(s.event(words[1:]).Call)))
	case "call":
		ev := s.event(words[1:])
		if v := s.machine.Admit(ev.Call); v.Decision != lifecycle.Send {
			s.t.Fatalf("%v: the verdict is %s", words, s.verdict(v))
		}
		s.step(lifecycle.Sent, ev)
		s.step(lifecycle.Finished, ev)
	default:
		kind, known := map[string]lifecycle.EventKind{
			"start": lifecycle.Start, "connected": lifecycle.Connected, "fail": lifecycle.Failed, "send": lifecycle.Sent,
			"finish": lifecycle.Finished, "heard": lifecycle.Heard, "probe": lifecycle.Probed, "hold": lifecycle.Subscribed,
			"release": lifecycle.Unsubscribed, "restart": lifecycle.Restart, "stop": lifecycle.Stop,
			"crowded": lifecycle.Crowded, "new-entry": lifecycle.NewEntry, "measured": lifecycle.Measured,
			"successor-connected": lifecycle.SuccessorConnected, "successor-failed": lifecycle.SuccessorFailed,
		}[words[0]]
		if !known {
			s.t.Fatalf("unknown command %q", words[0])
		}
		s.step(kind, s.event(words[1:]))
	}
	s.print(strings.Join(words, " "))
}

func (s *scenario) waitUntil(end time.Time) {
	for lifecycle.Due(end, s.machine.Deadline()) {
		if at := s.machine.Deadline(); at.After(s.now) {
			s.now = at
		}
		s.step(lifecycle.Tick, lifecycle.Event{})
		s.print("tick")
	}
	s.now = end
}

func (s *scenario) print(what string, more ...string) {
	line := fmt.Sprintf("%-8v %-26s %s", s.now.Sub(epoch()), what, strings.Join(append(s.said, more...), ", "))
	s.out.WriteString(strings.TrimSpace(line) + "\n")
	s.said = nil
}

func (s *scenario) step(kind lifecycle.EventKind, ev lifecycle.Event) {
	ev.Kind = kind
	for _, e := range s.machine.Step(s.now, ev) {
		if e.Kind == lifecycle.Probe {
			s.probe = e.Probe
		}
		s.said = append(s.said, strings.TrimSpace(describe(s.now, e)))
	}
}

// describe writes what the actor must do in capitals, and what it announces without.
func describe(now time.Time, e lifecycle.Effect) string {
	switch c := e.Condition; {
	case e.Kind == lifecycle.Probe:
		return fmt.Sprint("PROBE ", e.Timeout)
	case e.Kind != lifecycle.Announce:
		return []string{"START", "STOP", "DRAIN", "START NEXT", "STOP NEXT", "PROMOTE", "MEASURE"}[e.Kind] + strings.Repeat("'", e.Replica)
	case e.Event == messages.BreakerMoved:
		return strings.TrimSpace(e.Breaker.Profile+" "+e.Breaker.Tool) + " breaker " + string(e.Breaker.Position)
	case e.Event == messages.Replacing && c.Replacing == 0:
		return "not replaced"
	case e.Event != messages.StateChanged:
		return string(e.Event)
	default:
		text := string(c.State)
		if c.Parked != "" {
			text += " (" + string(c.Parked) + ")"
		}
		return text + until(now, c.RetryAt)
	}
}

func until(now, at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return fmt.Sprint(" for ", at.Sub(now))
}

func (s *scenario) verdict(v lifecycle.Verdict) string {
	if v.Decision == lifecycle.Wait {
		return "=> wait" + until(s.now, s.machine.WaitLimit(s.now))
	}
	text := []string{"send", "", "refuse: parked", "refuse: unreachable", "refuse: stopped", "give way"}[v.Decision]
	if v.Breaker.Rejected {
		text = "refuse: rejected"
	}
	return "=> " + text + until(s.now, v.Until)
}
