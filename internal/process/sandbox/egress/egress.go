// Package egress lets a confined process reach a list of hosts.
//
// The process cannot connect by itself: [Filter.Connect] is asked each time. A client that obeys
// the proxy variables is led to an HTTP proxy of ours. Any other looks its host up, is led to a
// name server of ours, and is then connected directly to an address that this gave it.
package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
	"github.com/hermes-mcp/hermes-mcp/internal/util/hostpattern"
)

const (
	dnsPort = 53
	// maxAnswers bounds the addresses that are remembered for their names.
	maxAnswers  = 4096
	dialTimeout = 30 * time.Second
)

// Options describe a Filter.
type Options struct {
	Hosts []string
	// Getenv gives the proxy variables that the process would have had.
	Getenv func(string) string
	// Refused is told of each refusal, from any goroutine.
	Refused func(*Refusal)
	// Lookup and Dial replace the system's, unless they are nil.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Filter serves one process and its descendants.
type Filter struct {
	rules    rules
	refused  func(*Refusal)
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
	upstream func(*http.Request) (*url.URL, error)

	proxy, names *listener
	ctx          context.Context
	cancel       context.CancelFunc

	mu      sync.Mutex
	answers []answer // oldest first
}

// An answer is an address that the process was given for a name.
type answer struct {
	name string
	addr netip.Addr
}

// Start starts a Filter, which must be closed.
func Start(opts Options) (_ *Filter, err error) {
	f := &Filter{
		rules:   rules{written: opts.Hosts, lookup: opts.Lookup},
		refused: opts.Refused, dial: opts.Dial, upstream: httpclient.ProxyFrom(opts.Getenv),
	}
	if opts.Lookup == nil {
		f.rules.lookup = net.DefaultResolver.LookupNetIP
	}
	if opts.Dial == nil {
		f.dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	for _, host := range opts.Hosts {
		pattern, err := hostpattern.Parse(host)
		if err != nil {
			return nil, err
		}
		f.rules.patterns = append(f.rules.patterns, pattern)
	}
	f.proxy, err = listen()
	if err != nil {
		return nil, err
	}
	f.names, err = listen()
	if err != nil {
		f.proxy.Close()
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	go f.serveProxy()
	go f.serveNames()
	return f, nil
}

// Close ends the proxy's connections. Direct ones last as long as the process.
func (f *Filter) Close() {
	f.cancel()
	f.proxy.Close()
	f.names.Close()
}

// Environment returns the variables that lead the process to the Filter.
func (f *Filter) Environment() []string {
	proxy := "http://" + f.proxy.addr.String()
	return []string{
		"HTTP_PROXY=" + proxy, "http_proxy=" + proxy, "HTTPS_PROXY=" + proxy, "https_proxy=" + proxy,
		"ALL_PROXY=", "all_proxy=", "NO_PROXY=", "no_proxy=",
		// glibc then asks over TCP, and for each name once.
		"RES_OPTIONS=use-vc", "LOCALDOMAIN=.",
	}
}

// Connect connects a socket of the process, or refuses to.
func (f *Filter) Connect(s kernel.Socket, to netip.AddrPort) error {
	switch {
	case to == f.proxy.addr:
		return f.proxy.admit(s)
	case to.Port() == dnsPort:
		return f.names.admit(s)
	case to.Port() == 0:
		return syscall.ECONNREFUSED // To the rules it would mean any port.
	}
	if refusal := f.check(to.Addr(), to.Port()); refusal != nil {
		f.refused(refusal)
		return syscall.EACCES
	}
	return s.Connect(to)
}

func (f *Filter) check(addr netip.Addr, port uint16) *Refusal {
	if f.rules.hasAddr(addr, port) {
		return nil
	}
	var names []string
	if httpclient.IsPublic(addr) {
		names = f.namesOf(addr)
	}
	switch {
	case len(names) == 0:
		return f.rules.refuseAddr(addr, port)
	case slices.ContainsFunc(names, func(name string) bool { return f.rules.hasName(name, port) }):
		return nil
	}
	return f.rules.refuse(withPort(names[0], port), "", withPort(names[0], port))
}

// namesOf returns the names by which the process can have found an address.
func (f *Filter) namesOf(addr netip.Addr) (names []string) {
	// With no name server to ask, this reads only /etc/hosts, as the process does before it asks us.
	hostsFile := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}
	listed, _ := hostsFile.LookupAddr(f.ctx, addr.String())
	for _, name := range listed {
		names = append(names, hostpattern.Normal(name))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.answers {
		if a.addr == addr {
			names = append(names, a.name)
		}
	}
	return names
}

func (f *Filter) remember(next answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answers = slices.DeleteFunc(f.answers, func(old answer) bool { return old == next })
	f.answers = append(f.answers[max(len(f.answers)+1-maxAnswers, 0):], next)
}

// resolve is that of the rules, and reports a refusal.
func (f *Filter) resolve(ctx context.Context, host string, port uint16) (allowed []netip.Addr, all bool, err error) {
	allowed, all, err = f.rules.resolve(ctx, host, port)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		f.refused(refusal)
	}
	return allowed, all, err
}
