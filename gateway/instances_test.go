package gateway_test

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A sharer is a server whose handshake, roots and tools the test can see and change.
type sharer struct {
	*end
	// told is what it was told of its client.
	told string
}

// playSharer plays a server up to its first list. It asks for its roots if it may.
func playSharer(t *testing.T, started <-chan net.Conn) sharer {
	s := sharer{end: newEnd(t, <-started)}
	s.told = s.answers("initialize", "{'protocolVersion':'2025-06-18','capabilities':{'tools':{'listChanged':true}}}")
	s.next()
	s.answers("tools/list", "{'tools':[{'name':'z','inputSchema':{'type':'object'}}]}")
	return s
}

func sharingRig(t *testing.T, share config.Share) (*rig, chan net.Conn) {
	started := make(chan net.Conn, 100)
	return setup{config: config.Config{Servers: []config.Server{{Name: "s", Command: "none", Share: share}}}, started: started}.start(t), started
}

// joinWith connects a client while the test plays the process that starts for it.
func joinWith(r *rig, p peer, started <-chan net.Conn) (*peer, sharer) {
	played := make(chan sharer, 1)
	go func() { played <- playSharer(r.t, started) }()
	p.kind = kind{"stream", legacy}
	return r.connect(p), <-played
}

func TestAnInstanceIsToldItsClientsCapabilitiesAndHasItsOwnLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, started := sharingRig(t, config.ShareClient)
		time.Sleep(time.Minute)
		equal(t, len(started), 0) // Nothing runs only to be listed.
		a, ofA := joinWith(r, peer{capabilities: `{"experimental":{"x":{}}}`}, started)
		b, ofB := joinWith(r, peer{capabilities: `{"elicitation":{"url":{}}}`}, started)
		contains(t, ofA.told, "'capabilities':{'experimental':{'x':{}}}")
		contains(t, ofB.told, "'capabilities':{'elicitation':{'url':{}}}")
		ofA.say("{'jsonrpc':'2.0','method':'notifications/tools/list_changed'}")
		ofA.answers("tools/list", "{'tools':[{'name':'extra','inputSchema':{'type':'object'}}]}")
		equal(t, len(a.news("notifications/tools/list_changed")), 1)
		equal(t, len(b.news("notifications/tools/list_changed")), 0)
		equal(t, a.request("tools/list", "{}").Get("result.tools.0.name").Str, "s__extra")
		equal(t, b.request("tools/list", "{}").Get("result.tools.0.name").Str, "s__z")
		contains(t, b.request("tools/call", call("s__extra", "{}")).Raw, "no such tool")
		go ofA.answers("tools/call", "{'content':[]}")
		a.call("s__extra", "{}")
		equal(t, len(started), 0)
	})
}

func TestAClientNeverWorksUnderAnothersRoots(t *testing.T) {
	const here, wider = `{"roots":[{"uri":"file:///p","name":"p"}]}`, `{"roots":[{"uri":"file:///p"},{"uri":"file:///q"}]}`
	rootsOf := func(s sharer, want string) {
		s.t.Helper()
		s.say(requestOf("0", "roots/list", "{}"))
		s.hears(resultOf("0", strings.ReplaceAll(want, `"`, "'")))
	}
	synctest.Test(t, func(t *testing.T) {
		r, started := sharingRig(t, config.ShareProject)
		dir := t.TempDir()
		a, first := joinWith(r, peer{dir: dir, answer: here}, started)
		contains(t, first.told, "'roots':{'listChanged':true}")
		a.request("tools/list", "{}")
		rootsOf(first, here)

		same := r.connect(peer{kind: a.kind, dir: dir, answer: here})
		same.request("tools/list", "{}")
		equal(t, len(started), 0)

		other, played := r.connect(peer{kind: a.kind, dir: dir, answer: wider}), make(chan sharer)
		go func() { played <- playSharer(t, started) }()
		other.request("tools/list", "{}")
		second := <-played
		rootsOf(second, wider)

		_, third := joinWith(r, peer{dir: dir, capabilities: "{}"}, started)
		lacks(t, third.told, "roots")

		// An instance that one client has to itself follows that one's changes.
		other.answer = `{"roots":[]}`
		other.send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
		other.request("tools/list", "{}")
		contains(t, second.next(), "notifications/roots/list_changed")
		rootsOf(second, other.answer)
		rootsOf(first, here)
	})
}

func TestAProjectsUnusedInstanceMakesWayForOtherRoots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, started := sharingRig(t, config.ShareProject)
		dir := t.TempDir()
		a, first := joinWith(r, peer{dir: dir, capabilities: "{}"}, started)
		a.hangUp()
		synctest.Wait()
		joinWith(r, peer{dir: dir}, started)
		_, running := <-first.lines
		equal(t, running, false)
	})
}

func TestTheStreamOfOneServerWaitsForItAndFailsWithIt(t *testing.T) {
	for _, share := range []config.Share{config.ShareAll, config.ShareProject} {
		bubble(t, "slow "+string(share), func(t *testing.T) {
			r, started := sharingRig(t, share)
			go func() {
				time.Sleep(50 * time.Second)
				playSharer(t, started)
			}()
			p := r.connect(peer{kind: kind{"stream", legacy}, server: "s", dir: t.TempDir(), capabilities: "{}"})
			equal(t, p.request("tools/list", "{}").Get("result.tools.0.name").Str, "z")
		})
		bubble(t, "broken "+string(share), func(t *testing.T) {
			r, started := sharingRig(t, share)
			go func() { (<-started).Close() }()
			p := r.connect(peer{kind: kind{"stream", modern}, server: "s", dir: t.TempDir()})
			contains(t, p.request("server/discover", "{}").Get("error.message").Str, `server "s" did not start`)
		})
	}
}
