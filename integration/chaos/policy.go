package chaos

import (
	"cmp"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A policySpec overrides the short timers. Its keys are those of the config.
type policySpec struct {
	Timeout           timer      `toml:"timeout"`
	MaxTimeout        timer      `toml:"max_timeout"`
	ConnectTimeout    timer      `toml:"connect_timeout"`
	ReconnectWait     timerOrOff `toml:"reconnect_wait"`
	KeepaliveInterval timerOrOff `toml:"keepalive_interval"`
	KeepaliveTimeout  timer      `toml:"keepalive_timeout"`
	ProbeTimeout      timer      `toml:"probe_timeout"`
	BackoffInitial    timer      `toml:"backoff_initial"`
	BackoffMax        timer      `toml:"backoff_max"`
	RestartInterval   timer      `toml:"restart_interval"`
	ParkInterval      timerOrOff `toml:"park_interval"`
	CooldownInitial   timer      `toml:"cooldown_initial"`
	CooldownMax       timer      `toml:"cooldown_max"`
	StdinGrace        timerOrOff `toml:"stdin_grace"`
	TermGrace         timerOrOff `toml:"term_grace"`

	ConnectRetries   countOrOff `toml:"connect_retries"`
	ReconnectRetries countOrOff `toml:"reconnect_retries"`
	Breaker          struct {
		Threshold countOrOff `toml:"threshold"`
		Cooldown  timer      `toml:"cooldown"`
	} `toml:"breaker"`
}

// shorten returns a resolved policy with timers that fit a run of seconds. One that
// is already shorter, or off, stays so, and so do the counts and limits.
func (s policySpec) shorten(p config.Policy) config.Policy {
	const ms = time.Millisecond
	for _, t := range []struct {
		field *time.Duration
		short time.Duration
		set   timer
	}{
		{&p.Timeout, 3000 * ms, s.Timeout},
		{&p.MaxTimeout, 10_000 * ms, s.MaxTimeout},
		{&p.ConnectTimeout, 20_000 * ms, s.ConnectTimeout},
		{&p.ReconnectWait, 2000 * ms, timer(s.ReconnectWait)},
		{&p.KeepaliveInterval, 2000 * ms, timer(s.KeepaliveInterval)},
		{&p.KeepaliveTimeout, 3000 * ms, s.KeepaliveTimeout},
		{&p.ProbeTimeout, 1000 * ms, s.ProbeTimeout},
		{&p.ProofAfter, 5000 * ms, 0},
		{&p.BackoffInitial, 50 * ms, s.BackoffInitial},
		{&p.BackoffMax, 500 * ms, s.BackoffMax},
		{&p.RestartInterval, 100 * ms, s.RestartInterval},
		{&p.AuthGrace, 100 * ms, 0},
		{&p.ParkInterval, 2000 * ms, timer(s.ParkInterval)},
		{&p.CooldownInitial, 500 * ms, s.CooldownInitial},
		{&p.CooldownMax, 2000 * ms, s.CooldownMax},
		{&p.BreakerCooldown, 500 * ms, s.Breaker.Cooldown},
		{&p.RelistInterval, 100 * ms, 0},
		{&p.RelistMax, 1000 * ms, 0},
		{&p.StdinGrace, 500 * ms, timer(s.StdinGrace)},
		{&p.TermGrace, 500 * ms, timer(s.TermGrace)},
	} {
		*t.field = cmp.Or(time.Duration(t.set), min(*t.field, t.short))
	}
	if s.MaxTimeout == 0 {
		p.MaxTimeout = max(p.MaxTimeout, p.Timeout)
	}
	p.ConnectRetries = cmp.Or(int(s.ConnectRetries), p.ConnectRetries)
	p.ReconnectRetries = cmp.Or(int(s.ReconnectRetries), p.ReconnectRetries)
	p.BreakerThreshold = cmp.Or(int(s.Breaker.Threshold), p.BreakerThreshold)
	return p
}
