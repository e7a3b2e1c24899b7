package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A Suspect is a caller's request that may have caused its worker's failure.
type Suspect struct {
	Call
	timedOut bool
}

// Tools that were running at one crash are tried apart, so that the next tells which is at fault.
// Otherwise callers who retry would have them fail together every time. Each has this long to
// answer or to crash before another of them is sent.
const headStartTime = time.Second

// A headStart is that time of one tool. until is zero once it is over.
type headStart struct {
	tool  string
	until time.Time
}

// sharesBlame reports whether a call's tool has not answered since a crash that others may have caused.
func (bs *breakers) sharesBlame(c Call) bool {
	b := bs.all[breakerKey{tool: c.Tool}]
	return c.Work == ToolCall && b != nil && b.sharesBlame
}

// leading returns the tool that has its head start now, or "".
func (bs *breakers) leading() string {
	if bs.ahead.until.IsZero() || !bs.sharesBlame(Call{Tool: bs.ahead.tool}) {
		return ""
	}
	return bs.ahead.tool
}

// blame counts a worker's failure once against each tool that it was running, and reports
// whether that was a single tool, or only reads. Of several tools, only the likeliest can have
// its breaker opened: the one with the most strikes, or else the last to be given a head start.
func (bs *breakers) blame(suspects []Suspect) (explained bool) {
	threshold := bs.m.rules.BreakerThreshold
	if len(suspects) == 0 || threshold <= 0 || bs.m.rules.BreakerScope == config.BreakerPerServer {
		return false
	}
	suspects = slices.DeleteFunc(slices.Clone(suspects), func(s Suspect) bool { return s.Work != ToolCall })
	if len(suspects) == 0 {
		return true
	}
	strikes := func(c Call) int { return cmp.Or(bs.all[breakerKey{tool: c.Tool}], &breaker{}).strikes }
	likeliest, byTool := suspects[0].Call, map[string]Call{}
	for _, s := range suspects {
		byTool[s.Tool] = s.Call
		if more := strikes(s.Call) - strikes(likeliest); more > 0 || more == 0 && likeliest.Tool != bs.ahead.tool {
			likeliest = s.Call
		}
	}
	for tool, c := range byTool {
		if tool != likeliest.Tool && strikes(c) < threshold-1 {
			bs.strike(c, true, func(key breakerKey) bool { return key == breakerKey{tool: tool} })
		}
	}
	bs.strike(likeliest, true, func(key breakerKey) bool { return key.profile == "" })
	for tool := range byTool {
		if b := bs.all[breakerKey{tool: tool}]; b != nil && len(byTool) > 1 {
			b.sharesBlame = true
		}
	}
	bs.ahead = headStart{}
	return len(byTool) == 1
}
