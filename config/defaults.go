package config

import (
	"cmp"
	"time"
)

// DefaultProfile is the name of the profile that lives in the home directory itself.
const DefaultProfile = "default"

const (
	defaultMaxTimeout = time.Hour
	remoteKeepalive   = 180 * time.Second
)

func defaultPolicy() Policy {
	return Policy{
		Timeout:        300 * time.Second,
		MaxTimeout:     defaultMaxTimeout,
		ConnectTimeout: 60 * time.Second,
		ReconnectWait:  15 * time.Second,
		DrainTimeout:   10 * time.Second,

		KeepaliveTimeout: 30 * time.Second,
		ProbeTimeout:     5 * time.Second,
		ProofAfter:       180 * time.Second,

		BackoffInitial:   time.Second,
		BackoffMax:       60 * time.Second,
		BackoffJitter:    0.2,
		ConnectRetries:   3,
		ReconnectRetries: 5,
		RestartBurst:     5,
		RestartInterval:  time.Second,
		AuthGrace:        time.Second,
		ParkInterval:     300 * time.Second,
		CooldownInitial:  30 * time.Second,
		CooldownMax:      600 * time.Second,

		BreakerThreshold: 3,
		BreakerCooldown:  60 * time.Second,

		IdleTimeout:         Off,
		MaxLifetime:         Off,
		InstanceIdleTimeout: 30 * time.Minute,
		RelistInterval:      time.Second,
		RelistMax:           60 * time.Second,
		StdinGrace:          time.Second,
		TermGrace:           2 * time.Second,

		MaxConcurrentCalls: 64,
		MaxQueuedCalls:     1024,
		MaxInstances:       32,
		MaxMessageBytes:    64 << 20,
		MaxDepth:           1000,
		MaxTools:           10_000,
		MaxPages:           50,
		MaxInputRounds:     10,
		MaxLogBytes:        5 << 20,
	}
}

// or returns p with its unset fields taken from q. A negative number is unset
// too where the setting cannot be turned off.
func (p Policy) or(q Policy) Policy {
	return Policy{
		Timeout:        positive(p.Timeout, q.Timeout),
		MaxTimeout:     positive(p.MaxTimeout, q.MaxTimeout),
		ConnectTimeout: positive(p.ConnectTimeout, q.ConnectTimeout),
		ReconnectWait:  cmp.Or(p.ReconnectWait, q.ReconnectWait),
		DrainTimeout:   cmp.Or(p.DrainTimeout, q.DrainTimeout),

		KeepaliveInterval: cmp.Or(p.KeepaliveInterval, q.KeepaliveInterval),
		KeepaliveTimeout:  positive(p.KeepaliveTimeout, q.KeepaliveTimeout),
		ProbeTimeout:      positive(p.ProbeTimeout, q.ProbeTimeout),
		ProofAfter:        positive(p.ProofAfter, q.ProofAfter),

		BackoffInitial:   positive(p.BackoffInitial, q.BackoffInitial),
		BackoffMax:       positive(p.BackoffMax, q.BackoffMax),
		BackoffJitter:    cmp.Or(p.BackoffJitter, q.BackoffJitter),
		ConnectRetries:   cmp.Or(p.ConnectRetries, q.ConnectRetries),
		ReconnectRetries: cmp.Or(p.ReconnectRetries, q.ReconnectRetries),
		RestartBurst:     cmp.Or(p.RestartBurst, q.RestartBurst),
		RestartInterval:  positive(p.RestartInterval, q.RestartInterval),
		AuthGrace:        cmp.Or(p.AuthGrace, q.AuthGrace),
		ParkInterval:     cmp.Or(p.ParkInterval, q.ParkInterval),
		CooldownInitial:  cmp.Or(p.CooldownInitial, q.CooldownInitial),
		CooldownMax:      positive(p.CooldownMax, q.CooldownMax),

		BreakerThreshold: cmp.Or(p.BreakerThreshold, q.BreakerThreshold),
		BreakerCooldown:  positive(p.BreakerCooldown, q.BreakerCooldown),
		CountToolErrors:  cmp.Or(p.CountToolErrors, q.CountToolErrors),

		IdleTimeout:         cmp.Or(p.IdleTimeout, q.IdleTimeout),
		MaxLifetime:         cmp.Or(p.MaxLifetime, q.MaxLifetime),
		InstanceIdleTimeout: cmp.Or(p.InstanceIdleTimeout, q.InstanceIdleTimeout),
		RelistInterval:      positive(p.RelistInterval, q.RelistInterval),
		RelistMax:           positive(p.RelistMax, q.RelistMax),
		StdinGrace:          cmp.Or(p.StdinGrace, q.StdinGrace),
		TermGrace:           cmp.Or(p.TermGrace, q.TermGrace),

		MaxConcurrentCalls: positive(p.MaxConcurrentCalls, q.MaxConcurrentCalls),
		MaxQueuedCalls:     cmp.Or(p.MaxQueuedCalls, q.MaxQueuedCalls),
		MaxInstances:       positive(p.MaxInstances, q.MaxInstances),
		MaxMessageBytes:    positive(p.MaxMessageBytes, q.MaxMessageBytes),
		MaxDepth:           positive(p.MaxDepth, q.MaxDepth),
		MaxTools:           positive(p.MaxTools, q.MaxTools),
		MaxPages:           positive(p.MaxPages, q.MaxPages),
		MaxInputRounds:     cmp.Or(p.MaxInputRounds, q.MaxInputRounds),
		MaxLogBytes:        positive(p.MaxLogBytes, q.MaxLogBytes),
	}
}

func positive[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// unless turns the word that files have for a default into the default, which is empty.
func unless[T ~string](value, word T) T {
	if value == word {
		return ""
	}
	return value
}

// fillDefaults completes s from the policy that holds for all servers.
func (s *Server) fillDefaults(shared Policy) {
	p := s.Policy.or(shared.or(defaultPolicy()))
	if p.KeepaliveInterval == 0 {
		p.KeepaliveInterval = remoteKeepalive
		if s.Kind() == Stdio {
			p.KeepaliveInterval = Off
		}
	}
	// Whoever asks for a longer timeout does not mean the default cap to cut it.
	if p.MaxTimeout == defaultMaxTimeout {
		p.MaxTimeout = max(p.MaxTimeout, p.Timeout)
	}
	s.Policy = p
	s.Protocol, s.Share, s.Placement = unless(s.Protocol, "auto"), unless(s.Share, "all"), unless(s.Placement, "one")

	s.Sampling.Enabled = switchOf(s.Sampling.Enabled.Or(!s.Untrusted))
	s.Sampling.MaxRPM = positive(s.Sampling.MaxRPM, 10)
	s.Sampling.Timeout = positive(s.Sampling.Timeout, 30*time.Second)
	s.Sampling.MaxTokens = positive(s.Sampling.MaxTokens, 4096)
	s.Sampling.MaxToolRounds = cmp.Or(s.Sampling.MaxToolRounds, 5)
	s.Sampling.LogLevel = cmp.Or(s.Sampling.LogLevel, "info")
	s.Elicitation.Timeout = positive(s.Elicitation.Timeout, 300*time.Second)

	if o := s.OAuth; o != nil {
		o.Flow = unless(o.Flow, "browser")
		o.ClientName = cmp.Or(o.ClientName, "hermes-mcp")
		o.RedirectHost = cmp.Or(o.RedirectHost, "127.0.0.1")
		o.ApplicationType = cmp.Or(o.ApplicationType, "native")
		o.Timeout = positive(o.Timeout, 300*time.Second)
	}
}

func (d *Discovery) fillDefaults() {
	d.Concurrency = cmp.Or(d.Concurrency, 4)
	d.Hold = positive(d.Hold, time.Second)
}

func (g *Gateway) fillDefaults() {
	g.StartupWait = cmp.Or(g.StartupWait, 8*time.Second)
	g.SessionTimeout = positive(g.SessionTimeout, 30*time.Minute)
	g.WriteTimeout = positive(g.WriteTimeout, 30*time.Second)
	g.IdleExit = cmp.Or(g.IdleExit, 30*time.Minute)
	g.MaxSessions = positive(g.MaxSessions, 10_000)
}

func switchOf(on bool) Switch {
	if on {
		return Yes
	}
	return No
}
