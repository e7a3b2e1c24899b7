package lifecycle

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// breakers refuse the calls of a tool that keeps failing, or of a server whose tools all do.
//
// A timeout or a crash strikes the tool for everybody. A tool's own error may be the caller's
// doing, so it strikes the tool only for that profile. Either also strikes the server, in
// the same way, once for each tool. With breaker.scope = "server" there is one breaker, and
// every strike counts.
type breakers struct {
	m *Machine
	// all has only those with strikes.
	all map[breakerKey]*breaker
	// next is when the first open one becomes half-open.
	next  time.Time
	ahead headStart
}

// An empty field of a breakerKey stands for all.
type breakerKey struct{ profile, tool string }

type breaker struct {
	position messages.Breaker
	strikes  int
	// tools are those that have struck a server's breaker.
	tools []string
	// unreachable is true once a strike was anything but the tool's own error.
	unreachable bool
	// sharesBlame is true once a strike was for a crash at which other tools were running.
	sharesBlame bool
	// until is when an open breaker becomes half-open.
	until time.Time
	// trying is true while the one call of a half-open breaker runs, on the replica trialOn.
	trying  bool
	trialOn int
}

// keys returns the breakers that a call passes, those for everybody first.
func (bs *breakers) keys(c Call, buffer *[4]breakerKey) []breakerKey {
	switch {
	case c.Work != ToolCall:
		return nil
	case bs.m.rules.BreakerScope == config.BreakerPerServer:
		return append(buffer[:0], breakerKey{})
	default:
		return append(buffer[:0], breakerKey{}, breakerKey{tool: c.Tool}, breakerKey{profile: c.Profile}, breakerKey{c.Profile, c.Tool})
	}
}

// passed yields the breakers with strikes that a call passes.
func (bs *breakers) passed(c Call) iter.Seq2[breakerKey, *breaker] {
	return func(yield func(breakerKey, *breaker) bool) {
		if len(bs.all) == 0 {
			return
		}
		for _, key := range bs.keys(c, new([4]breakerKey)) {
			if b := bs.all[key]; b != nil && !yield(key, b) {
				return
			}
		}
	}
}

func (bs *breakers) admit(c Call) Verdict {
	for key, b := range bs.passed(c) {
		if b.position == messages.BreakerIsOpen || b.trying {
			return Verdict{Decision: RefuseBreaker, Until: b.until, Breaker: b.status(key)}
		}
	}
	if tool := bs.leading(); tool != "" && tool != c.Tool && bs.sharesBlame(c) {
		return Verdict{Decision: GiveWay}
	}
	return Verdict{Decision: Send}
}

func (bs *breakers) sent(c Call, replica int) {
	if bs.sharesBlame(c) && bs.leading() != c.Tool {
		bs.ahead = headStart{c.Tool, bs.m.now.Add(headStartTime)}
	}
	for _, b := range bs.passed(c) {
		b.trying, b.trialOn = b.position == messages.BreakerIsHalfOpen, replica
	}
}

func (bs *breakers) endTrials(replica int) {
	for _, b := range bs.all {
		b.trying = b.trying && b.trialOn != replica
	}
}

// finished counts a call for or against its tool. It reports true if that must wait until it
// is known whether the worker lives.
func (bs *breakers) finished(c Call, outcome Outcome) (suspect bool) {
	if c.Work != ToolCall {
		// A read has no breaker, but it can explain a crash.
		return c.Work == Read && outcome == Lost
	}
	noAnswer := outcome == Unanswered || outcome == Lost
	if noAnswer && bs.m.rules.BreakerScope != config.BreakerPerServer {
		return true
	}
	for _, b := range bs.passed(c) {
		b.trying = false
	}
	// What fails one call and leaves the server reachable is that tool's own error.
	own := outcome == ToolError || outcome == Refused || outcome == Broken
	switch {
	case outcome == Answered, own && !bs.m.rules.CountToolErrors.Or(true):
		bs.close(c, func(breakerKey) bool { return true })
	case own && bs.m.rules.BreakerScope != config.BreakerPerServer:
		bs.close(c, func(key breakerKey) bool { return key.profile == "" }) // It did answer.
		bs.strike(c, false, func(key breakerKey) bool { return key.profile != "" })
	case own, noAnswer:
		bs.strike(c, noAnswer, func(breakerKey) bool { return true })
	}
	return false
}

// strikeTimeouts counts the timeouts of a worker that has turned out to live, and returns the
// other suspects.
func (bs *breakers) strikeTimeouts(suspects []Suspect) []Suspect {
	return slices.DeleteFunc(suspects, func(s Suspect) bool {
		if s.timedOut {
			bs.strike(s.Call, true, func(breakerKey) bool { return true })
		}
		return s.timedOut
	})
}

// strike counts a failure against those of a call's breakers that pick accepts.
func (bs *breakers) strike(c Call, unreachable bool, pick func(breakerKey) bool) {
	rules := &bs.m.rules
	if rules.BreakerThreshold <= 0 {
		return
	}
	for _, key := range bs.keys(c, new([4]breakerKey)) {
		if !pick(key) {
			continue
		}
		b := cmp.Or(bs.all[key], &breaker{position: messages.BreakerIsClosed})
		bs.all[key], b.trying = b, false
		perTool, limit := key.tool == "" && rules.BreakerScope != config.BreakerPerServer, rules.BreakerThreshold
		if perTool {
			limit = max(limit, minTools)
		}
		repeated := perTool && slices.Contains(b.tools, c.Tool)
		if b.position == messages.BreakerIsOpen || repeated && b.position == messages.BreakerIsClosed {
			continue
		}
		if perTool && !repeated {
			b.tools = append(b.tools, c.Tool)
		}
		b.strikes, b.unreachable = b.strikes+1, b.unreachable || unreachable
		if shared := bs.all[breakerKey{tool: key.tool}]; key.profile != "" && shared != nil && shared.position == messages.BreakerIsOpen {
			delete(bs.all, key) // The breaker for everybody says it all.
		} else if b.strikes >= limit {
			bs.move(key, b, messages.BreakerIsOpen, bs.m.now.Add(max(rules.BreakerCooldown, 0)))
		}
	}
}

// minTools must fail in a row before the whole server is blamed, however low the threshold is.
const minTools = 3

func (bs *breakers) close(c Call, pick func(breakerKey) bool) {
	for key, b := range bs.passed(c) {
		if pick(key) {
			bs.remove(key, b)
		}
	}
}

func (bs *breakers) closeAll() {
	for _, key := range bs.sortedKeys() {
		bs.remove(key, bs.all[key])
	}
}

func (bs *breakers) remove(key breakerKey, b *breaker) {
	delete(bs.all, key)
	if b.position != messages.BreakerIsClosed {
		bs.move(key, b, messages.BreakerIsClosed, time.Time{})
	}
}

func (bs *breakers) tick() {
	if Due(bs.m.now, bs.ahead.until) {
		bs.ahead.until = time.Time{}
	}
	if !Due(bs.m.now, bs.next) {
		return
	}
	bs.next = time.Time{}
	for _, key := range bs.sortedKeys() {
		if b := bs.all[key]; Due(bs.m.now, b.until) {
			bs.move(key, b, messages.BreakerIsHalfOpen, time.Time{})
		} else {
			bs.next = Earliest(bs.next, b.until)
		}
	}
}

func (bs *breakers) move(key breakerKey, b *breaker, to messages.Breaker, until time.Time) {
	b.position, b.until, bs.next = to, until, Earliest(bs.next, until)
	cond := bs.m.Condition()
	bs.m.do(Effect{Kind: Announce, Replica: cond.Replica, Event: messages.BreakerMoved, Condition: cond, Breaker: b.status(key)})
}

func (bs *breakers) position(key breakerKey) messages.Breaker {
	if b := bs.all[key]; b != nil {
		return b.position
	}
	return messages.BreakerIsClosed
}

func (bs *breakers) sortedKeys() []breakerKey {
	return slices.SortedFunc(maps.Keys(bs.all), func(a, b breakerKey) int {
		return cmp.Or(cmp.Compare(a.tool, b.tool), cmp.Compare(a.profile, b.profile))
	})
}

func (bs *breakers) status() (all []messages.BreakerStatus) {
	for _, key := range bs.sortedKeys() {
		if b := bs.all[key]; b.position != messages.BreakerIsClosed {
			all = append(all, b.status(key))
		}
	}
	return all
}

func (b *breaker) status(key breakerKey) messages.BreakerStatus {
	s := messages.BreakerStatus{Tool: key.tool, Profile: key.profile, Position: b.position, Until: b.until}
	switch {
	case b.position == messages.BreakerIsClosed:
	case b.unreachable && key.tool != "":
		s.Cause = fmt.Sprintf("the tool timed out or crashed its server %d times in a row", b.strikes)
	case b.unreachable:
		s.Cause = fmt.Sprintf("it was unreachable for %d calls in a row", b.strikes)
	case key.tool != "":
		s.Cause = fmt.Sprintf("the server is up, but this tool rejected %d calls in a row", b.strikes)
	default:
		s.Cause = fmt.Sprintf("it is up, but rejected %d calls in a row", b.strikes)
	}
	s.Rejected = !b.unreachable
	return s
}
