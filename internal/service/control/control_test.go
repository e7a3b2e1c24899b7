package control

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T, p Endpoint, kind Kind) *Listener {
	t.Helper()
	l, err := p.Listen(t.Context(), kind)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	l.Serve(func() Info { return Info{Kind: kind} }, func(_ context.Context, c *Conn, _ Request) { _ = c.Reply(Reply{}) })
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
	conns, err := found.Conns, found.Unresponsive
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
