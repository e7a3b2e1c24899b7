package chaos

import (
	"cmp"
	"errors"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A policySpec overrides the short timers. Its keys are those of the config.
type policySpec struct {
	Timeout          duration `toml:"timeout"`
	MaxTimeout       duration `toml:"max_timeout"`
	ConnectTimeout   duration `toml:"connect_timeout"`
	ReconnectWait    duration `toml:"reconnect_wait"`
	KeepaliveTimeout duration `toml:"keepalive_timeout"`
	ProbeTimeout     duration `toml:"probe_timeout"`
	BackoffInitial   duration `toml:"backoff_initial"`
	BackoffMax       duration `toml:"backoff_max"`
	RestartInterval  duration `toml:"restart_interval"`
	ParkInterval     duration `toml:"park_interval"`
	CooldownInitial  duration `toml:"cooldown_initial"`
	CooldownMax      duration `toml:"cooldown_max"`
	StdinGrace       duration `toml:"stdin_grace"`
	TermGrace        duration `toml:"term_grace"`

	ConnectRetries   int `toml:"connect_retries"`
	ReconnectRetries int `toml:"reconnect_retries"`
	Breaker          struct {
		Threshold int      `toml:"threshold"`
		Cooldown  duration `toml:"cooldown"`
	} `toml:"breaker"`
}

func (s policySpec) validate() error {
	if min(s.ConnectRetries, s.ReconnectRetries, s.Breaker.Threshold) < 0 {
		return errors.New("[policy]: a count must be above zero")
	}
	return nil
}

// shorten returns a resolved policy with timers that fit a run of seconds. One that
// is already shorter, or off, stays so, and so do the counts and limits.
func (s policySpec) shorten(p config.Policy) config.Policy {
	const ms = time.Millisecond
	for _, timer := range []struct {
		field *time.Duration
		short time.Duration
		set   duration
	}{
		{&p.Timeout, 3000 * ms, s.Timeout},
		{&p.MaxTimeout, 10_000 * ms, s.MaxTimeout},
		{&p.ConnectTimeout, 20_000 * ms, s.ConnectTimeout},
		{&p.ReconnectWait, 2000 * ms, s.ReconnectWait},
		{&p.KeepaliveInterval, 2000 * ms, 0},
		{&p.KeepaliveTimeout, 3000 * ms, s.KeepaliveTimeout},
		{&p.ProbeTimeout, 1000 * ms, s.ProbeTimeout},
		{&p.ProofAfter, 5000 * ms, 0},
		{&p.BackoffInitial, 50 * ms, s.BackoffInitial},
		{&p.BackoffMax, 500 * ms, s.BackoffMax},
		{&p.RestartInterval, 100 * ms, s.RestartInterval},
		{&p.AuthGrace, 100 * ms, 0},
		{&p.ParkInterval, 2000 * ms, s.ParkInterval},
		{&p.CooldownInitial, 500 * ms, s.CooldownInitial},
		{&p.CooldownMax, 2000 * ms, s.CooldownMax},
		{&p.BreakerCooldown, 500 * ms, s.Breaker.Cooldown},
		{&p.RelistInterval, 100 * ms, 0},
		{&p.RelistMax, 1000 * ms, 0},
		{&p.StdinGrace, 500 * ms, s.StdinGrace},
		{&p.TermGrace, 500 * ms, s.TermGrace},
	} {
		*timer.field = cmp.Or(time.Duration(timer.set), min(*timer.field, timer.short))
	}
	if s.MaxTimeout == 0 {
		p.MaxTimeout = max(p.MaxTimeout, p.Timeout)
	}
	p.ConnectRetries = cmp.Or(s.ConnectRetries, p.ConnectRetries)
	p.ReconnectRetries = cmp.Or(s.ReconnectRetries, p.ReconnectRetries)
	p.BreakerThreshold = cmp.Or(s.Breaker.Threshold, p.BreakerThreshold)
	return p
}
