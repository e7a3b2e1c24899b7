// Package hostpattern reads and matches the items of a list of allowed hosts.
package hostpattern

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A Pattern is a name, *.name, * or an IP address, with or without a port.
type Pattern struct {
	name string
	addr netip.Addr
	port uint16
}

// hostName wants a letter in the last label, since resolvers read 127.1 as an address.
var hostName = lazy.Regexp(`^([\w-]{1,63}\.)*[a-z_][\w-]{0,62}$`)

// Parse reads a pattern. Its errors do not quote the text, which may be a URL with a password.
func Parse(text string) (Pattern, error) {
	var p Pattern
	if strings.Contains(text, "/") {
		return p, errors.New("it must be a host such as api.example.com, not a URL or a range of addresses")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	} else if port != "*" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return p, errors.New("its port must be from 1 to 65535")
		}
		p.port = uint16(number)
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		p.addr = addr.Unmap().WithZone("")
		return p, nil
	}
	p.name = Normal(host)
	if p.name != "*" && !IsName(strings.TrimPrefix(p.name, "*.")) {
		return p, errors.New("it must be a name, *.name, * or an IP address, with or without :PORT")
	}
	return p, nil
}

// Normal returns the form in which names are compared.
func Normal(name string) string {
	ascii, _ := idna.ToASCII(strings.ToLower(strings.TrimSuffix(name, "."))) // IsName refuses what it cannot convert.
	return ascii
}

// IsName reports whether a text in normal form can name a host.
func IsName(name string) bool { return len(name) <= 253 && hostName().MatchString(name) }

// HasName reports whether p covers a name in normal form. Port 0 asks about any port.
func (p Pattern) HasName(name string, port uint16) bool {
	suffix, wild := strings.CutPrefix(p.name, "*")
	return p.hasPort(port) && (name == p.name || wild && strings.HasSuffix(name, suffix))
}

// IsAddr reports whether p is that very address. Port 0 asks about any port.
func (p Pattern) IsAddr(addr netip.Addr, port uint16) bool {
	return p.hasPort(port) && p.addr == addr.Unmap().WithZone("")
}

// IsAny reports whether p is *, for that port.
func (p Pattern) IsAny(port uint16) bool { return p.hasPort(port) && p.name == "*" }

func (p Pattern) hasPort(port uint16) bool { return p.port == 0 || port == 0 || p.port == port }
