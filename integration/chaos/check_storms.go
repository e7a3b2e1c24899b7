package chaos

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// clockSlack allows for comparing wall-clock times that timers did not go by.
const clockSlack = 10 * time.Millisecond

// checkNoStorms works its bounds out from the policy, apart from the code that keeps them.
func checkNoStorms(h *history, f *finding) {
	attempts, watched := 0, 0
	for _, r := range h.servers {
		r.checkBreaker(f)
		if most := 2 * r.Policy.MaxLogBytes; len(r.log) > most {
			f.breakf("%s: its stderr log grew to %d bytes, and max_log_bytes is %d", r.Name, len(r.log), r.Policy.MaxLogBytes)
		}
		// The rest needs every event. A gap may be in any server's.
		if slices.ContainsFunc(h.servers, (*record).missedEvents) {
			continue
		}
		watched++
		attempts += r.times("connecting")
		r.checkBudget(f, h.ended.Sub(h.launched))
		r.checkPace(f)
		r.checkTraffic(f, h.ended.Sub(h.launched))
	}
	f.saw(watched, "some events were missed", "%s to connect", count(attempts, "attempt"))
}

func (r *record) missedEvents() bool {
	return slices.ContainsFunc(r.events, func(ev messages.Event) bool { return ev.Missed > 0 })
}

// checkBudget counts the attempts between one proof or rest and the next.
func (r *record) checkBudget(f *finding, elapsed time.Duration) {
	p := &r.Policy
	// Besides the retries: the first attempt, and one for an expired session or refused credentials.
	most := max(p.ConnectRetries, p.ReconnectRetries, 0) + 2
	if p.BreakerScope == config.BreakerPerTool && p.BreakerThreshold > 0 {
		// A crash that a tool explains costs that tool a strike in place of a retry.
		lost := map[string]int{}
		for _, c := range r.calls {
			if c.Err != nil && !c.failedAs(messages.Unavailable, messages.Busy, messages.BreakerOpen) {
				lost[c.Tool]++
			}
		}
		for _, n := range lost {
			most += min(n, p.BreakerThreshold+int(elapsed/p.BreakerCooldown))
		}
	}
	cooldown := min(p.CooldownInitial, p.CooldownMax)
	if p.ParkInterval > 0 {
		cooldown = min(cooldown, p.ParkInterval)
	}
	attempts := 0
	var parked time.Time
	for _, ev := range r.events {
		switch stateOf(ev) {
		case "proven", "idle":
			attempts = 0
		case "parked":
			attempts, parked = 0, ev.Time
		case "connecting":
			if rest := ev.Time.Sub(parked); rest < cooldown-clockSlack {
				f.breakf("%s woke %v after it parked, and the cooldown is %v", r.Name, rounded(rest), cooldown)
			}
			if attempts++; attempts == most+1 {
				f.breakf("%s made more than %d attempts to connect without proving itself or parking", r.Name, most)
			}
		}
	}
}

// checkPace runs the restarts of proven connections through a token bucket, and
// checks that each backoff was waited out.
func (r *record) checkPace(f *finding) {
	p := &r.Policy
	// One more than the burst, since a late timer brings two restarts closer.
	pace := rate.NewLimiter(rate.Every(p.RestartInterval), max(p.RestartBurst, 0)+2)
	var proven bool
	var retryAt time.Time
	for _, ev := range r.events {
		switch stateOf(ev) {
		case "proven":
			proven = true
		case "idle", "parked":
			proven = false
		case "backoff":
			retryAt = ev.RetryAt
		case "connecting":
			if early := retryAt.Sub(ev.Time); early > clockSlack {
				f.breakf("%s cut its backoff short by %v", r.Name, rounded(early))
			}
			if proven && !pace.AllowN(ev.Time, 1) {
				f.breakf("%s restarted faster than %d at once and then one each %v", r.Name, p.RestartBurst, p.RestartInterval)
				return
			}
			proven = false
		}
	}
}

// checkTraffic compares what the front saw with what the events account for.
func (r *record) checkTraffic(f *finding, elapsed time.Duration) {
	// The first attempt may precede the events, and each may fall back to the other protocol.
	connections := 2 * (r.times("connecting") + 1)
	if starts := r.ledger.Count(faults.Started); r.Kind() == config.Stdio && starts > connections {
		f.breakf("%s was started %d times, in %d attempts to connect", r.Name, starts, r.times("connecting"))
	}
	// A probe or a keepalive may be a list too.
	most := connections + r.times("suspect") + int(elapsed/r.Policy.RelistInterval)
	if r.Policy.KeepaliveInterval > 0 {
		most += int(elapsed / r.Policy.KeepaliveInterval)
	}
	lists := 0
	for _, e := range r.ledger.Of(faults.Received, "tools/list") {
		if jsonrpc.Get([]byte(e.Detail), "cursor") == nil {
			lists++
		}
	}
	if lists > most {
		f.breakf("%s was asked for its tools %d times in %v, and relist_interval allows %d", r.Name, lists, rounded(elapsed), most)
	}
}

// checkBreaker looks, on the server's side, for a call that came when enough had
// failed in a row to shut it out. Only a serial server has an order to go by, and
// only answered calls count: a stalled front records the others late.
func (r *record) checkBreaker(f *finding) {
	p := &r.Policy
	if r.Parallel || p.BreakerThreshold <= 0 {
		return
	}
	struck := map[string]bool{}
	for _, c := range r.calls {
		struck[c.Tag] = p.CountToolErrors.Or(true) && (c.ToolError || c.failedAs(messages.Rejected))
	}
	type run struct {
		strikes int
		last    time.Time
	}
	runs, perServer := map[string]run{}, p.BreakerScope == config.BreakerPerServer
	for _, e := range r.ledger {
		tool := e.Name
		if perServer {
			tool = ""
		}
		switch run := runs[tool]; {
		case e.Event == faults.Started, e.Event == faults.Received && (e.Name == "initialize" || e.Name == "server/discover"):
			clear(runs) // A requested restart closes every breaker, and any other the server's.
		case e.Event != faults.Called:
		case run.strikes >= p.BreakerThreshold && e.Time.Sub(run.last) < p.BreakerCooldown-clockSlack:
			f.breakf("%s got a call %v after %d had failed in a row, and the breaker should hold for %v",
				r.Name, rounded(e.Time.Sub(run.last)), run.strikes, p.BreakerCooldown)
			return
		case struck[e.Tag]:
			run.strikes, run.last = run.strikes+1, e.Time
			runs[tool] = run
		default:
			delete(runs, tool)
		}
	}
}
