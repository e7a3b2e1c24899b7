package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// A world is a Filter with a fake resolver, whose dialler leads to a local site whatever it is asked for.
type world struct {
	*Filter
	t *testing.T

	mu                       sync.Mutex
	looked, dialled, refused []string
}

func newWorld(t *testing.T, env map[string]string, hosts ...string) *world {
	records := map[string]string{
		"api.test": "93.184.216.34", "a.cdn.test": "93.184.216.35", "other.test": "93.184.216.36", "mixed.test": "10.0.0.1 93.184.216.37",
		"loopback.test": "127.0.0.1", "private.test": "192.168.1.1", "link.test": "169.254.169.254", "shared.test": "100.64.0.1", "zero.test": "0.0.0.0",
		"loopback6.test": "::1", "private6.test": "fd00::1", "link6.test": "fe80::1", "mapped.test": "::ffff:127.0.0.1", "nat64.test": "64:ff9b::a00:1",
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }))
	t.Cleanup(site.Close)
	w := &world{t: t}
	f, err := Start(Options{
		Hosts: hosts, Getenv: func(name string) string { return env[name] },
		Refused: func(r *Refusal) { w.note(&w.refused, r.Error()) },
		Lookup: func(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
			w.note(&w.looked, host)
			for text := range strings.FieldsSeq(records[host]) {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			if addrs == nil {
				return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			w.note(&w.dialled, address)
			return net.Dial("tcp", site.Listener.Addr().String())
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	w.Filter = f
	return w
}

func (w *world) note(list *[]string, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, text)
}

// take empties a list, and returns what it held.
func (w *world) take(list *[]string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := strings.Join(*list, " ")
	*list = nil
	return text
}

// A fakeSocket records where it is connected, and dials nothing.
type fakeSocket struct{ from, to netip.AddrPort }

func (s *fakeSocket) BindLoopback() (netip.AddrPort, error) { return s.from, nil }
func (s *fakeSocket) Connect(to netip.AddrPort) error       { s.to = to; return nil }

// ask sends the proxy one request, as the process would, and returns the status.
func (w *world) ask(method, host string) int {
	w.t.Helper()
	conn, err := w.dialProxy(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	defer conn.Close()
	target := host
	if method != http.MethodConnect {
		target = "http://" + host + "/"
	}
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\n\r\n", method, target, host)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The connection is closed.
	if err != nil {
		w.t.Fatalf("%s %s: %v", method, host, err)
	}
	return resp.StatusCode
}

// dialProxy finds a free port to dial from, since the proxy accepts only those that it was told of.
func (w *world) dialProxy(ctx context.Context) (net.Conn, error) {
	for {
		free, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		free.Close()
		if err := w.Connect(&fakeSocket{from: netip.MustParseAddrPort(free.Addr().String())}, w.proxy.addr); err != nil {
			return nil, err
		}
		conn, err := (&net.Dialer{LocalAddr: free.Addr()}).DialContext(ctx, "tcp", w.proxy.addr.String())
		if !errors.Is(err, syscall.EADDRINUSE) {
			return conn, err
		}
	}
}

func (w *world) lookUp(name string, kind dnsmessage.Type) []dnsmessage.Resource {
	return w.answer(dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name + "."), Type: kind}}}).Answers
}

func TestTheProxyDialsOnlyTheAddressesThatItChecked(t *testing.T) {
	w := newWorld(t, nil, "api.test:443", "*.cdn.test", "mixed.test", "loopback.test", "127.0.0.1:8080")
	for host, want := range map[string]string{
		"api.test:443": "93.184.216.34:443", "API.test.:443": "93.184.216.34:443", "a.cdn.test:81": "93.184.216.35:81", "mixed.test:80": "93.184.216.37:80",
		"loopback.test:8080": "127.0.0.1:8080", "127.0.0.1:8080": "127.0.0.1:8080",
		"api.test:80": "", "cdn.test:443": "", "other.test:443": "", "93.184.216.34:443": "", "loopback.test:8081": "", "127.0.0.1:8081": "", "127.1:8080": "",
	} {
		for _, method := range []string{http.MethodGet, http.MethodConnect} {
			status, wantStatus := w.ask(method, host), http.StatusOK
			if want == "" {
				wantStatus = http.StatusForbidden
			}
			if got := w.take(&w.dialled); got != want || status != wantStatus {
				t.Errorf("%s %s: got %d, and dialled %q, want %q", method, host, status, got, want)
			}
		}
	}
}

func TestANameNeverLeadsToALocalAddress(t *testing.T) {
	for _, pattern := range []string{"*", "*.test"} {
		w := newWorld(t, nil, pattern)
		for name := range strings.FieldsSeq("loopback private link shared zero loopback6 private6 link6 mapped nat64") {
			name += ".test"
			answers := slices.Concat(w.lookUp(name, dnsmessage.TypeA), w.lookUp(name, dnsmessage.TypeAAAA))
			if status := w.ask(http.MethodConnect, name+":80"); status != http.StatusForbidden || len(answers) > 0 || w.take(&w.dialled) != "" {
				t.Errorf("%s under %s: got %d and %v", name, pattern, status, answers)
			}
		}
		if s := new(fakeSocket); w.Connect(s, netip.MustParseAddrPort("10.0.0.1:80")) == nil || s.to.IsValid() {
			t.Errorf("%s allows a private address", pattern)
		}
	}
}

func TestADirectConnectionNeedsAnAddressThatWeGave(t *testing.T) {
	w := newWorld(t, nil, "api.test:443", "mixed.test")
	connects := func(to string) bool {
		s := new(fakeSocket)
		return w.Connect(s, netip.MustParseAddrPort(to)) == nil && s.to.String() == to
	}
	if connects("93.184.216.34:443") {
		t.Error("it connected before a lookup")
	}
	for _, name := range []string{"api.test", "mixed.test"} {
		if answers := w.lookUp(name, dnsmessage.TypeA); len(answers) != 1 {
			t.Errorf("%s: got %v", name, answers)
		}
	}
	for to, want := range map[string]bool{
		"93.184.216.34:443": true, "93.184.216.37:1": true, "93.184.216.34:80": false, "93.184.216.34:0": false, "10.0.0.1:443": false, "93.184.216.37:53": false,
	} {
		if connects(to) != want {
			t.Errorf("%s: want %t", to, want)
		}
	}
}

func TestAnUnlistedNameIsNotLookedUp(t *testing.T) {
	w := newWorld(t, nil, "api.test")
	w.lookUp("other.test", dnsmessage.TypeA)
	w.lookUp("api.test", dnsmessage.TypeTXT)
	w.ask(http.MethodGet, "other.test")
	if got := w.take(&w.looked); got != "" {
		t.Errorf("looked up %s", got)
	}
}

func TestARefusalGivesTheLineThatWouldAllowIt(t *testing.T) {
	w := newWorld(t, nil, "private.test")
	for host, want := range map[string]string{
		"other.test:443":  `the sandbox refused other.test:443; to allow it, set sandbox.network = ["private.test", "other.test:443"]`,
		"private.test:80": `the sandbox refused private.test:80, which leads to the local or private address 192.168.1.1; to allow it, set sandbox.network = ["private.test", "192.168.1.1:80"]`,
		"localhost:80":    `the sandbox refused localhost:80; to allow it, set sandbox.network = ["private.test", "localhost:80", "127.0.0.1:80"]`,
	} {
		w.ask(http.MethodConnect, host)
		if got := w.take(&w.refused); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTheUsersOwnProxyIsUsedForWhatIsAllowed(t *testing.T) {
	w := newWorld(t, map[string]string{"ALL_PROXY": "http://proxy.test:3128"}, "api.test", "unknown.test", "mixed.test", "private.test")
	for host, want := range map[string]string{
		"api.test:443": "proxy.test:3128", "unknown.test:443": "proxy.test:3128", "mixed.test:443": "93.184.216.37:443", "private.test:443": "", "other.test:443": "",
	} {
		for _, method := range []string{http.MethodGet, http.MethodConnect} {
			w.ask(method, host)
			if got := w.take(&w.dialled); got != want {
				t.Errorf("%s %s: dialled %q, want %q", method, host, got, want)
			}
		}
	}
}

func TestTheProxyServesNoOtherProcess(t *testing.T) {
	w := newWorld(t, nil, "api.test")
	conn, err := net.Dial("tcp", w.proxy.addr.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET http://api.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n")
	if n, err := conn.Read(make([]byte, 1)); err == nil {
		t.Errorf("it answered with %d bytes", n)
	}
}
