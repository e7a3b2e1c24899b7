package config

import (
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// DefaultProfile is the name of the profile that lives in the home directory itself.
const DefaultProfile = "default"

const (
	defaultMaxTimeout = time.Hour
	remoteKeepalive   = 180 * time.Second
)

// or returns p with its unset fields taken from q.
func (p Policy) or(q Policy) Policy {
	from := policyKeys(&q)
	for i, k := range policyKeys(&p) {
		if s, ok := k.field.(inheritable); ok {
			s.inherit(from[i].field)
		}
	}
	return p
}

// fillDefaults gives each unset field of a table its default.
func fillDefaults(keys []key) {
	for _, k := range keys {
		if s, ok := k.field.(inheritable); ok {
			s.fillDefault()
		}
	}
}

// emptyIf turns the word that files have for a default into the default, which is empty.
func emptyIf[T ~string](value, word T) T {
	if value == word {
		return ""
	}
	return value
}

// normal returns the one way to write a protocol that has two.
func (p Protocol) normal() Protocol {
	if p == revision.Latest {
		return Stateless
	}
	return emptyIf(p, "auto")
}

// withDefaults completes s from the policy that holds for all servers, and then from
// the defaults, some of which depend on other fields.
func (s Server) withDefaults(shared Policy) Server {
	e := &entry{Server: s}
	written := s.Policy.or(shared)
	e.Policy = written
	if s.OAuth != nil {
		e.oauth = *s.OAuth
	}
	fillDefaults(entryKeys(e))
	if s.OAuth != nil {
		e.oauth.Flow = emptyIf(e.oauth.Flow, "browser")
		e.OAuth = new(e.oauth)
	}
	e.Protocol, e.Share, e.Placement = e.Protocol.normal(), emptyIf(e.Share, "all"), emptyIf(e.Placement, "one")
	e.Sampling.Enabled = switchOf(e.Sampling.Enabled.Or(!e.Untrusted))

	p := &e.Policy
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
	if e.Share == ShareClient && e.unwritten == nil {
		e.unwritten = filledIn(written, *p)
	}
	return e.Server
}

func switchOf(on bool) Switch {
	if on {
		return Yes
	}
	return No
}
