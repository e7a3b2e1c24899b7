package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/util/hostpattern"
)

// A Refusal is the error for a host that the list does not allow.
type Refusal struct {
	// Host is what was asked for, and Why is empty if it is simply not listed.
	Host, Why string
	// Line is the setting that would allow it.
	Line string
}

func (r *Refusal) Error() string {
	return "the sandbox refused " + r.Host + r.Why + "; to allow it, set " + r.Line
}

// rules decide which addresses a host stands for.
type rules struct {
	written  []string
	patterns []hostpattern.Pattern
	lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func (r *rules) hasName(name string, port uint16) bool {
	return slices.ContainsFunc(r.patterns, func(p hostpattern.Pattern) bool { return p.HasName(name, port) })
}

// hasAddr reports whether an address is allowed with no name that leads to it.
func (r *rules) hasAddr(addr netip.Addr, port uint16) bool {
	return slices.ContainsFunc(r.patterns, func(p hostpattern.Pattern) bool {
		return p.IsAddr(addr, port) || p.IsAny(port) && httpclient.IsPublic(addr)
	})
}

// resolve returns the addresses of a host that may be dialled, and whether those are all that it
// has. Port 0 asks about any port. A name that is not listed is not looked up, since the query
// itself could carry data out.
func (r *rules) resolve(ctx context.Context, host string, port uint16) (allowed []netip.Addr, all bool, err error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if !r.hasAddr(addr, port) {
			return nil, false, r.refuseAddr(addr, port)
		}
		return []netip.Addr{addr.Unmap()}, true, nil
	}
	name := hostpattern.Normal(host)
	switch {
	case !hostpattern.IsName(name):
		return nil, false, errNoName
	case r.hasName(name, port):
	case name == "localhost":
		return nil, false, r.refuse(withPort(name, port), "", withPort(name, port), withPort("127.0.0.1", port))
	default:
		return nil, false, r.refuse(withPort(name, port), "", withPort(name, port))
	}
	found, err := r.lookup(ctx, "ip", name)
	if err != nil {
		return nil, false, err
	}
	for _, addr := range found {
		if httpclient.IsPublic(addr) || r.hasAddr(addr, port) {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 && len(found) > 0 {
		addr := found[0].Unmap().String()
		return nil, false, r.refuse(withPort(name, port), ", which leads to the local or private address "+addr, withPort(addr, port))
	}
	return allowed, len(allowed) == len(found), nil
}

var errNoName = errors.New("the sandbox refused a host that is neither a name nor an address")

func (r *rules) refuseAddr(addr netip.Addr, port uint16) *Refusal {
	host := withPort(addr.Unmap().WithZone("").String(), port)
	return r.refuse(host, "", host)
}

func (r *rules) refuse(host, why string, missing ...string) *Refusal {
	list := slices.Clone(r.written)
	for _, item := range missing {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return &Refusal{host, why, `sandbox.network = ["` + strings.Join(list, `", "`) + `"]`}
}

func withPort(host string, port uint16) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
