package httpclient

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A zone says how private an address is. A server may send us to its own
// zone or a more public one.
type zone uint8

const (
	public zone = iota
	private
	loopback
	// forbidden holds link-local addresses, where clouds serve credentials, and
	// those that name no single host.
	forbidden
)

func (z zone) String() string {
	return [...]string{"public", "private", "loopback", "link-local or reserved"}[z]
}

func zoneOf(ip netip.Addr) zone {
	ip = ip.WithZone("").Unmap()
	within := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(ip) })
	}
	switch {
	case within("64:ff9b::/96"): // NAT64 reaches the IPv4 address inside.
		bytes := ip.As16()
		return zoneOf(netip.AddrFrom4([4]byte(bytes[12:])))
	case ip.IsLoopback():
		return loopback
	case !ip.IsGlobalUnicast(), within("0.0.0.0/8", "240.0.0.0/4", "::/96"):
		return forbidden
	case ip.IsPrivate(), within("100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "64:ff9b:1::/48", "fec0::/10"):
		return private
	}
	return public
}

// IsPublic reports whether ip names one host on the internet.
func IsPublic(ip netip.Addr) bool { return zoneOf(ip) == public }

// IsLoopback reports whether host names this machine, without asking DNS.
func IsLoopback(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || err == nil && ip.Unmap().IsLoopback()
}

const lookupTimeout = 5 * time.Second

// A Guard checks the URLs that one server sends us to.
type Guard struct {
	origin Origin
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// seenPublic is set once the server has been dialled at a public address, so
	// that it gains nothing by changing its DNS record afterwards.
	seenPublic atomic.Bool
}

// NewGuard returns the guard of the server at u.
func NewGuard(u *url.URL) *Guard {
	return &Guard{origin: OriginOf(u), lookup: net.DefaultResolver.LookupNetIP}
}

// Check refuses a URL that is not for the web, is plain HTTP, or lies in a more
// private network than the server. The server's own origin always passes, and
// plain HTTP passes on loopback.
func (g *Guard) Check(ctx context.Context, u *url.URL) error {
	if err := g.checkScheme(u); err != nil {
		return err
	}
	return g.checkHost(ctx, u)
}

func (g *Guard) checkScheme(u *url.URL) error {
	switch {
	case !isWeb(u):
		return forbiddenURL(fmt.Errorf("the server points to a URL that is not a web address (its scheme is %q)", u.Scheme))
	case u.Scheme == "http" && OriginOf(u) != g.origin && !IsLoopback(u.Hostname()):
		return forbiddenURL(fmt.Errorf("the server points to %s, which is plain HTTP", Display(u)))
	}
	return nil
}

// checkHost is the only check of a request whose address a proxy, a browser or
// the host's own transport will look up. A name that we cannot resolve passes,
// as behind a proxy most do not.
func (g *Guard) checkHost(ctx context.Context, u *url.URL) error {
	if OriginOf(u) == g.origin {
		return nil
	}
	if zones := g.zones(ctx, u.Hostname()); len(zones) > 0 {
		return g.checkZone(ctx, u.Hostname(), slices.Max(zones))
	}
	return nil
}

func (g *Guard) checkZone(ctx context.Context, host string, z zone) error {
	if z == public {
		return nil
	}
	own := public
	if zones := g.zones(ctx, g.origin.host); len(zones) > 0 && !g.seenPublic.Load() {
		own = slices.Min(zones)
	}
	if z == forbidden || z > own {
		return forbiddenURL(fmt.Errorf("the server, whose address is %s, points to the %s address %s", own, z, host))
	}
	return nil
}

func (g *Guard) zones(ctx context.Context, host string) []zone {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []zone{zoneOf(ip)}
	}
	if IsLoopback(host) {
		return []zone{loopback}
	}
	// Browsers and proxies read 2130706433 and 0x7f.1 as addresses, and no
	// top-level domain starts with a digit.
	name := strings.TrimSuffix(host, ".")
	if tld := name[strings.LastIndexByte(name, '.')+1:]; isNumber(tld) {
		return []zone{forbidden}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, _ := g.lookup(ctx, "ip", host)
	zones := make([]zone, len(ips))
	for i, ip := range ips {
		zones[i] = zoneOf(ip)
	}
	return zones
}

func isNumber(label string) bool {
	if hex, ok := strings.CutPrefix(strings.ToLower(label), "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

type dialControl = func(ctx context.Context, network, address string, c syscall.RawConn) error

// checkDial checks the address that is about to be dialled, which need not be the
// one that checkHost saw.
func (g *Guard) checkDial(ctx context.Context, _, address string, _ syscall.RawConn) error {
	if isProxied(ctx) {
		return nil
	}
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return g.checkZone(ctx, to.Addr().String(), zoneOf(to.Addr()))
}

// recordOriginZone notes where the server itself is dialled.
func (g *Guard) recordOriginZone(ctx context.Context, _, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err == nil && !isProxied(ctx) && zoneOf(to.Addr()) == public {
		g.seenPublic.Store(true)
	}
	return nil
}

func forbiddenURL(err error) error {
	return permanent(err, "Nothing was sent there. Check the entry's url, or tell the server's operator.")
}
