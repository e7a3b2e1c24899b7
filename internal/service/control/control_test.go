package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
)

func TestMain(m *testing.M) {
	if root := os.Getenv("CONTROL_TEST_GATEWAY"); root != "" {
		neverStop(root)
	}
	goleak.VerifyTestMain(m)
}

// neverStop is a gateway that agrees to stop, and then does not. It takes two
// connections, and greets them with the PID of the test.
func neverStop(root string) {
	l, err := At(config.Location{Root: root}).Listen(context.Background(), Background)
	if err != nil {
		panic(err)
	}
	fmt.Println("listening")
	for range 2 {
		socket, err := l.socket.AcceptUnix()
		if err != nil {
			panic(err)
		}
		c := newConn(socket, l.path)
		defer c.Close()
		_ = c.send(Info{PID: os.Getppid()})
		_ = c.Reply(Reply{Limits: Limits{StopTimeout: time.Millisecond}})
	}
	time.Sleep(2 * time.Minute)
	panic("it was not killed")
}

func mustDial(t *testing.T, p Endpoint) *Conn {
	t.Helper()
	c, err := p.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func listen(t *testing.T, p Endpoint, kind Kind) *Listener {
	t.Helper()
	l, err := p.Listen(t.Context(), kind)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	l.Serve(Service{
		Info: func() Info { return Info{Kind: kind} },
		Handle: func(_ context.Context, c *Conn, req Request) {
			if req.Op == "panic" {
				panic("as asked")
			}
			_ = c.Reply(Reply{})
		},
		Panicked: func(p *task.PanicError) { t.Log(p) },
	})
	return l
}

func TestLiveGatewaysAreFoundAndDeadOnesCleanedUp(t *testing.T) {
	p := At(config.Location{Root: filepath.Join(t.TempDir(), strings.Repeat("long", 40))})
	listen(t, p, HTTP)
	listen(t, p, Background)
	// A killed process closes its descriptors, and removes nothing.
	dead := listen(t, p, Stdio)
	_ = errors.Join(dead.socket.Close(), dead.lock.Close())

	found := p.Find(t.Context(), func(Info) bool { return true })
	conns, err := found.Conns, found.Unresponsive()
	var kinds string
	for _, c := range conns {
		_, failed := c.Do(t.Context(), Request{Op: Status})
		kinds, err = kinds+" "+string(c.Info.Kind), errors.Join(err, failed, c.Close())
	}
	if left, _ := os.ReadDir(p.dir); err != nil || kinds != " background http" || len(left) != 4 {
		t.Errorf("found%s, %v; the directory holds %v", kinds, err, left)
	}
}

func TestThereIsOneBackgroundGatewayAConfig(t *testing.T) {
	root := t.TempDir()
	p := At(config.Location{Root: root})
	first := listen(t, p, Background)
	if locked, _ := lockOf(first.path).TryLock(); locked {
		t.Error("a second could start")
	}
	for _, other := range []config.Location{{Root: root, Profile: "work"}, {Root: root, Named: []string{"other.yaml"}}} {
		if _, err := At(other).Dial(t.Context()); !errors.Is(err, ErrNone) {
			t.Errorf("%v: %v", other, err)
		}
	}
	first.Close()
	listen(t, p, Background)
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	p := At(config.Location{Root: t.TempDir()})
	listen(t, p, Background)
	bad, good := mustDial(t, p), mustDial(t, p)
	if _, err := bad.Do(t.Context(), Request{Op: "panic"}); !errors.Is(err, ErrNone) {
		t.Errorf("the request that panics: %v", err)
	}
	if _, err := good.Do(t.Context(), Request{Op: Status}); err != nil {
		t.Error(err)
	}
}

func TestADeletedSocketIsMadeAgain(t *testing.T) {
	platform.Unix(t, "deletes files that are open")
	p := At(config.Location{Root: t.TempDir()})
	l := listen(t, p, Background)
	for _, path := range []string{l.path, p.File(lockSuffix), p.dir} {
		before := mustDial(t, p)
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
		for _, want := range []bool{true, false} {
			if restored, err := l.Restore(); restored != want || err != nil {
				t.Errorf("without %s: restored %v, %v", path, restored, err)
			}
		}
		if locked, _ := lockOf(l.path).TryLock(); locked {
			t.Errorf("without %s: a second gateway could start", path)
		}
		for _, c := range []*Conn{before, mustDial(t, p)} {
			if _, err := c.Do(t.Context(), Request{Op: Status}); err != nil {
				t.Errorf("without %s: %v", path, err)
			}
		}
	}

	_ = os.RemoveAll(p.Root)
	restored, _ := l.Restore()
	if _, err := os.Stat(p.Root); restored || err == nil {
		t.Error("a deleted home was brought back")
	}
}

func TestAGatewayGivesWayToOneThatStartedMeanwhile(t *testing.T) {
	platform.Unix(t, "deletes files that are open")
	p := At(config.Location{Root: t.TempDir()})
	first := listen(t, p, Background)
	_ = os.RemoveAll(p.dir)
	listen(t, p, Background)
	if _, err := first.Restore(); !errors.Is(err, ErrReplaced) {
		t.Errorf("got %v", err)
	}
	first.Close()
	mustDial(t, p)
}

func TestOnlyTheProcessAtTheOtherEndIsKilled(t *testing.T) {
	p := At(config.Location{Root: t.TempDir()})
	gateway := exec.CommandContext(t.Context(), os.Args[0])
	gateway.Env = append(os.Environ(), "CONTROL_TEST_GATEWAY="+p.Root)
	out, err := gateway.StdoutPipe()
	if err := errors.Join(err, gateway.Start()); err != nil {
		t.Fatal(err)
	}
	_, _ = out.Read(make([]byte, 20))
	c, late := mustDial(t, p), mustDial(t, p)
	if err := c.Stop(t.Context()); !errors.Is(err, ErrKilled) || !late.WasStopped() {
		t.Errorf("got %v; its clients take it for a stop: %v", err, late.WasStopped())
	}
	// Until it is waited for, it holds its ID as a later process would.
	_ = late.Wait(t.Context())
	if err := late.Kill(); !errors.Is(err, ErrNone) {
		t.Errorf("killing what has the ID of a gateway that has ended: %v", err)
	}
	if err := gateway.Wait(); err == nil {
		t.Error("it was not killed")
	}
	if listen(t, p, Background); late.WasStopped() {
		t.Error("a crash of the next gateway would be taken for a stop")
	}
}

func TestARequestThatAGatewayTookIsNotCalledUnsent(t *testing.T) {
	p := At(config.Location{Root: t.TempDir()})
	l, err := p.Listen(t.Context(), Background)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	l.Serve(Service{Info: func() Info { return Info{} }, Handle: func(_ context.Context, c *Conn, _ Request) {
		_ = c.Reply(Reply{})
		c.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { _ = c.Close() }))
	}})
	c := mustDial(t, p)
	_, err = c.Do(t.Context(), Request{Op: Backend})
	transport, failed := c.RoundTripper(t.Context())
	if err := errors.Join(err, failed); err != nil {
		t.Fatal(err)
	}
	client := remote.Client{Transport: transport, URL: url.URL{Scheme: "http", Host: "gateway"}, Header: http.Header{}}
	for _, want := range []bool{false, true} {
		_, err := client.Post(t.Context(), "/", 1)
		if _, unsent := errors.AsType[remote.UnsentError](err); err == nil || unsent != want {
			t.Errorf("got %v; unsent should be %v", err, want)
		}
	}
}
