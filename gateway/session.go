package gateway

import (
	linked "container/list"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A session is a legacy HTTP client between its requests.
type session struct {
	*client
	secret string // the Mcp-Session-Id

	// These belong to the table.
	users    int // HTTP requests that are open
	lastUsed time.Time
	place    *linked.Element
	expiry   *time.Timer
	listener context.CancelFunc // ends the GET stream
}

// sessions is the table of sessions. Modern listens count towards its limit.
type sessions struct {
	limits config.Gateway

	mu    sync.Mutex
	byID  map[string]*session
	byUse linked.List // of sessions, by lastUsed
	taken int         // places, by sessions and listens
}

// reserve takes a place. If none is free, the session that has been idle for longest gives
// way: most clients never end theirs, and one that comes back starts another.
func (t *sessions) reserve() bool {
	t.mu.Lock()
	var idle *session
	if t.limits.MaxSessions > 0 && t.taken >= t.limits.MaxSessions {
		idle = t.longestIdle()
		if idle == nil {
			t.mu.Unlock()
			return false
		}
		t.remove(idle)
	}
	t.taken++
	t.mu.Unlock()
	if idle != nil {
		idle.close()
	}
	return true
}

// longestIdle returns nil if every session has a request or a stream open.
func (t *sessions) longestIdle() *session {
	for e := t.byUse.Front(); e != nil; e = e.Next() {
		if s := e.Value.(*session); s.users == 0 {
			return s
		}
	}
	return nil
}

func (t *sessions) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken--
}

func (t *sessions) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.taken
}

func (t *sessions) full() reply {
	return busy("the gateway has its limit of %d sessions, all in use; end one, or raise gateway.max_sessions", t.limits.MaxSessions)
}

// open makes a session of a client, or returns nil if the table is full.
func (t *sessions) open(c *client) *session {
	if !t.reserve() {
		return nil
	}
	s := &session{client: c, secret: rand.Text(), lastUsed: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[s.secret], s.place = s, t.byUse.PushBack(s)
	s.expiry = time.AfterFunc(t.limits.SessionTimeout, func() { t.expire(s) })
	return s
}

// use finds a session, and keeps it from expiring until done. To any other token
// or endpoint than its own, it does not exist.
func (t *sessions) use(secret string, owner principal, e *endpoint) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byID[secret]
	if s == nil || s.owner != owner || s.endpoint != e {
		return nil
	}
	s.users++
	return s
}

func (t *sessions) done(s *session) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users--
	s.lastUsed = now
	t.byUse.MoveToBack(s.place)
}

// listen records how to stop the session's new GET stream. The one before it is ended, since a
// client that opens another has lost that one.
func (t *sessions) listen(s *session, stop context.CancelFunc) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.listener != nil {
		s.listener()
	}
	s.listener = stop
}

// expire closes a session that has been idle for long enough, or looks again when
// it could have been. So requests never touch the timer.
func (t *sessions) expire(s *session) {
	t.mu.Lock()
	left := t.limits.SessionTimeout
	if s.users == 0 {
		left -= time.Since(s.lastUsed)
	}
	if left > 0 && t.byID[s.secret] != nil {
		s.expiry.Reset(left)
	}
	expired := left <= 0 && t.remove(s)
	t.mu.Unlock()
	if expired {
		s.close()
	}
}

func (t *sessions) close(s *session) {
	t.mu.Lock()
	removed := t.remove(s)
	t.mu.Unlock()
	if removed {
		s.close()
	}
}

func (t *sessions) closeAll() {
	t.mu.Lock()
	all := slices.Collect(maps.Values(t.byID))
	t.mu.Unlock()
	for _, s := range all {
		t.close(s)
	}
}

// remove reports whether the session was in the table. The caller holds t.mu.
func (t *sessions) remove(s *session) bool {
	if t.byID[s.secret] == nil {
		return false
	}
	delete(t.byID, s.secret)
	t.byUse.Remove(s.place)
	t.taken--
	s.expiry.Stop()
	return true
}
