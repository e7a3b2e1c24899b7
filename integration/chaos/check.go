package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// lateness is how long after its deadline a call may end, on a busy machine.
	lateness = 3 * time.Second
	// maxProblems are shown of one check.
	maxProblems = 5
)

// A finding gathers what one check sees.
type finding struct {
	problems []string
	more     int
	detail   string
	blind    bool
	// suspicion is what may be wrong, and is too doubtful to be a problem.
	suspicion string
	// about, if it is set, is who turned out to be at fault.
	about Subject
}

func (f *finding) breakf(format string, args ...any) {
	if len(f.problems) == maxProblems {
		f.more++
		return
	}
	f.problems = append(f.problems, fmt.Sprintf(format, args...))
}

// saw says what was observed. With no observations the check is unchecked, for that reason.
func (f *finding) saw(observations int, otherwise, format string, args ...any) {
	if f.blind = observations == 0; f.blind {
		f.detail = otherwise
	} else {
		f.detail = fmt.Sprintf(format, args...)
	}
}

type checker struct {
	name  string
	about Subject
	run   func(*history, *finding)
}

// checkers are the seven promises, and what any run should show besides.
func checkers() []checker {
	return []checker{
		{"one answer", AboutSupervisor, checkOneAnswer},
		{"no double effect", AboutSupervisor, checkNoDoubleEffect},
		{"no orphans", AboutSupervisor, checkNoOrphans},
		{"no storms", AboutSupervisor, checkNoStorms},
		{"isolation", AboutSupervisor, checkIsolation},
		{"exact bytes", AboutSupervisor, checkExactBytes},
		{"errors that explain", AboutSupervisor, checkErrors},
		{"recovery", AboutSupervisor, checkRecovery},
		{"flat resources", AboutSupervisor, checkResources},
	}
}

func (c checker) check(h *history) Check {
	var f finding
	c.run(h, &f)
	result := Check{Name: c.name, About: cmp.Or(f.about, c.about), Verdict: Held, Detail: f.detail}
	if f.more > 0 {
		f.problems = append(f.problems, fmt.Sprintf("and %d more", f.more))
	}
	for _, problem := range f.problems {
		result.Problems = append(result.Problems, h.secrets.String(problem))
	}
	switch {
	case len(f.problems) > 0:
		result.Verdict, result.Detail = Broken, ""
	case f.suspicion != "":
		result.Verdict, result.Detail = Suspect, f.suspicion
	case f.blind:
		result.Verdict = Unchecked
	}
	return result
}

func (r *record) about(c *call) string {
	return fmt.Sprintf("%s: call %s of %q", r.Name, c.Tag, c.Tool)
}

func checkOneAnswer(h *history, f *finding) {
	calls := 0
	for _, r := range h.servers {
		calls += len(r.calls)
		for _, c := range r.calls {
			deadline := r.Policy.Timeout
			if c.Progressed {
				deadline = r.Policy.MaxTimeout
			}
			switch {
			case c.Lost:
				f.breakf("%s never returned", r.about(&c))
			case (c.Digest == "") == (c.Err == nil):
				f.breakf("%s did not end with exactly one of a result and an error", r.about(&c))
			case c.Err != nil && c.Err.Kind == "":
				f.breakf("%s ended with an error of no kind: %s", r.about(&c), c.Err.Cause)
			case c.Took > deadline+lateness:
				f.breakf("%s took %v, and its deadline was %v", r.about(&c), rounded(c.Took), deadline)
			}
		}
	}
	f.saw(calls, "no call was made", "%s ended once, in time", count(calls, "call"))
}

func checkNoDoubleEffect(h *history, f *finding) {
	reached, unanswered := 0, 0
	for _, r := range h.servers {
		arrivals := r.byTag(faults.Called)
		for _, c := range r.calls {
			ran := len(arrivals[c.Tag]) - r.refused[c.Tag]
			if ran <= 0 {
				continue
			}
			if reached++; !c.answered() {
				unanswered++
			}
			harmless, most := c.ReadOnly && !r.Untrusted, 1
			if harmless && r.Kind() != config.Stdio {
				most = 2 // It may have lost its session.
			}
			switch {
			case ran > most:
				f.breakf("%s reached the server %d times", r.about(&c), ran)
			case c.Err != nil && c.Err.RetrySafe && !harmless:
				f.breakf("%s reached the server, yet its error (%s) says that a retry is safe", r.about(&c), c.Err.Kind)
			}
		}
	}
	f.saw(reached, "no call reached a server", "%s reached a server, and %d lost the answer", count(reached, "call"), unanswered)
}

func checkNoOrphans(h *history, f *finding) {
	for _, orphan := range h.orphans {
		f.breakf("%s", orphan)
	}
	starts := 0
	for _, r := range h.servers {
		if r.Kind() != config.Stdio || r.KeepDetached || !hasCensus {
			continue
		}
		for _, e := range r.ledger.Of(faults.Started) {
			if starts++; slices.Contains(h.zombies, e.PID) {
				f.breakf("%s: process %d is a zombie", r.Name, e.PID)
			}
		}
	}
	host := "the host was not killed"
	if h.hostKilled {
		host = "the host was killed too"
	}
	f.saw(starts, "needs Linux, and a stdio server without keep_detached", "%s; %s", count(starts, "start"), host)
}

func checkIsolation(h *history, f *finding) {
	owners := map[string]string{} // by digest
	for _, r := range h.servers {
		for _, e := range r.ledger.Of(faults.Replied) {
			owners[e.Detail] = e.Tag
		}
	}
	traced, bystanders := 0, 0
	stormy := slices.ContainsFunc(h.servers, func(r *record) bool { return r.targeted })
	for _, r := range h.servers {
		arrivals, replies := r.byTag(faults.Called), r.byTag(faults.Replied)
		bystander := stormy && !r.targeted && !r.hasOwnTrouble() && len(r.calls) > 0
		if bystander {
			bystanders++
		}
		for _, c := range r.calls {
			switch {
			case bystander && c.failed() && !c.failedAs(messages.BreakerOpen):
				f.breakf("%s failed, though no fault was aimed at that server: %v", r.about(&c), c.Err)
			case c.Digest == "":
			case len(arrivals[c.Tag]) == 0:
				f.breakf("%s has a result, but never reached the server", r.about(&c))
			case owners[c.Digest] != "" && !hasDetail(replies[c.Tag], c.Digest):
				f.breakf("%s got the result of call %s", r.about(&c), owners[c.Digest])
			default:
				traced++
			}
		}
	}
	f.saw(traced+bystanders, "no result to trace, and no server without faults",
		"%s traced to the right caller, %s watched", count(traced, "result"), count(bystanders, "bystander"))
}

func hasDetail(entries faults.Ledger, detail string) bool {
	return slices.ContainsFunc(entries, func(e faults.Entry) bool { return e.Detail == detail })
}

func checkExactBytes(h *history, f *finding) {
	const longestRecorded = 4 << 10
	flatten := strings.NewReplacer("\n", " ", "\r", " ")
	arguments, results := 0, 0
	for _, r := range h.servers {
		arrivals, replies := r.byTag(faults.Called), r.byTag(faults.Replied)
		for _, c := range r.calls {
			if got := arrivals[c.Tag]; len(got) > 0 && len(c.Args) <= longestRecorded {
				if arguments++; flatten.Replace(got[0].Detail) != flatten.Replace(c.Args) {
					f.breakf("%s was made with %.200s, and arrived with %.200s", r.about(&c), c.Args, got[0].Detail)
				}
			}
			if sent := replies[c.Tag]; len(sent) > 0 && c.Digest != "" {
				if results++; !hasDetail(sent, c.Digest) {
					f.breakf("%s got other bytes than the server wrote", r.about(&c))
				}
			}
		}
	}
	f.saw(arguments+results, "no call reached a server", "the arguments of %s and %s compared", count(arguments, "call"), count(results, "result"))
}

func checkErrors(h *history, f *finding) {
	failures := 0
	for _, r := range h.servers {
		for _, c := range r.calls {
			if c.Err == nil {
				continue
			}
			switch failures++; {
			case h.secrets.Contains(c.Err.Error()):
				f.breakf("%s failed with a secret in its error", r.about(&c))
			case c.Err.Server != r.Name || c.Err.Cause == "":
				f.breakf("%s failed without naming its server and the cause: %v", r.about(&c), c.Err)
			case c.Err.Next == "" && !c.failedAs(messages.Rejected, messages.Cancelled, messages.Unsupported):
				f.breakf("%s failed without a next step: %v", r.about(&c), c.Err)
			}
		}
		if slices.ContainsFunc(r.events, func(ev messages.Event) bool { return h.secrets.Contains(ev.Cause) }) {
			f.breakf("%s: an event holds a secret", r.Name)
		}
		if h.secrets.Contains(r.log) {
			f.breakf("%s: its stderr log holds a secret", r.Name)
		}
	}
	f.saw(failures, "no call failed", "%s read", count(failures, "error"))
}

func checkRecovery(h *history, f *finding) {
	for _, cause := range h.panics {
		f.breakf("%s", cause)
	}
	ours := len(h.panics) > 0
	for n, why := range h.ailing {
		if why != "" {
			ours = ours || !h.servers[n].hasOwnTrouble()
			f.breakf("%s did not recover once the faults had stopped: %s", h.servers[n].Name, why)
		}
	}
	if len(f.problems) > 0 && !ours {
		f.about = AboutServers
	}
	f.saw(len(h.ailing), "no server ran", "%s well once the faults had stopped", count(len(h.ailing), "server"))
}

// checkResources compares the second quarter of the run, when it has warmed up, with the last.
func checkResources(h *history, f *finding) {
	const leastSamples = 24
	if len(h.usage) < leastSamples {
		f.saw(0, "needs a run of 30s or more", "")
		return
	}
	early, late := h.trend()
	for _, resource := range []struct {
		name               string
		early, late, slack int
	}{
		{"bytes of heap", early.HeapBytes, late.HeapBytes, 1 << 20},
		{"goroutines", early.Goroutines, late.Goroutines, 20},
		{"descriptors", early.Descriptors, late.Descriptors, 10},
	} {
		if resource.late > resource.early+resource.early/5+resource.slack {
			f.breakf("%s grew from %d to %d", resource.name, resource.early, resource.late)
		}
	}
	// The fronts of remote servers are in this process, and still hold connections.
	const runtimeOwn = 4
	remote := slices.ContainsFunc(h.servers, func(r *record) bool { return r.Kind() != config.Stdio })
	if !remote && max(h.after.Goroutines-h.before.Goroutines, h.after.Descriptors-h.before.Descriptors) > runtimeOwn {
		f.breakf("there were %d goroutines and %d descriptors before the tree, and %d and %d after it",
			h.before.Goroutines, h.before.Descriptors, h.after.Goroutines, h.after.Descriptors)
	}
	const mib = 1 << 20
	f.saw(1, "", "the supervisor's heap %.1f to %.1f MiB, goroutines %d to %d, descriptors %d to %d", float64(early.HeapBytes)/mib, float64(late.HeapBytes)/mib,
		early.Goroutines, late.Goroutines, early.Descriptors, late.Descriptors)
}

// trend returns the medians of the second and the last quarter of the samples.
func (h *history) trend() (early, late Usage) {
	medians := func(samples []Usage) Usage {
		median := func(of func(Usage) int) int {
			return of(slices.SortedFunc(slices.Values(samples), func(a, b Usage) int { return of(a) - of(b) })[len(samples)/2])
		}
		return Usage{
			HeapBytes:   median(func(u Usage) int { return u.HeapBytes }),
			Goroutines:  median(func(u Usage) int { return u.Goroutines }),
			Descriptors: median(func(u Usage) int { return u.Descriptors }),
		}
	}
	quarter := len(h.usage) / 4
	return medians(h.usage[quarter : 2*quarter]), medians(h.usage[3*quarter:])
}

func rounded(d time.Duration) time.Duration { return d.Round(time.Millisecond) }

// count returns "1 call" or "2 calls".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
