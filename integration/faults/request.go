package faults

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// A request is a message to a scripted server, with the means to answer it.
type request struct {
	*message
	ctx    context.Context // ends when the reply has nowhere to go
	send   func(frame []byte)
	spawn  func(func()) // runs work that takes time
	header http.Header  // nil unless it came over HTTP

	session *session
	modern  bool
	counted atomic.Bool // it counts as a call in flight
}

// settle comes before the reply, since the client may send its next call as soon as it has that.
func (r *request) settle() {
	if r.counted.Swap(false) {
		r.session.countInFlight(-1)
	}
}

func (r *request) finish(frame []byte) {
	r.settle()
	r.send(frame)
}

// reply sends a result whose members are these pieces of JSON, joined.
func (r *request) reply(members ...string) {
	open := "{"
	if r.modern {
		open = `{"resultType":"complete",`
	}
	r.finish(resultFrame(r.ID, slices.Concat([]string{open}, members, []string{"}"})...))
}

func (r *request) replyCacheable(members ...string) {
	if r.modern {
		members = append(members, fmt.Sprintf(`,"ttlMs":%d,"cacheScope":"public"`, r.session.script.TTLMillis))
	}
	r.reply(members...)
}

func (r *request) say(text string) { r.reply(`"content":[{"type":"text","text":`, quote(text), `}]`) }

func (r *request) fail(code int, text string) { r.finish(errorFrame(r.ID, code, text, "")) }

func (r *request) refuseRevision(requested string) {
	data := `{"supported":` + encode(r.session.script.Revisions) + `,"requested":` + quote(requested) + `}`
	r.finish(errorFrame(r.ID, codeBadRevision, "unsupported protocol version", data))
}

// page replies with the page of items that the request's cursor asks for.
func (r *request) page(key string, items []string) {
	first, err := strconv.Atoi(cmp.Or(r.params.Cursor, "0"))
	if err != nil || first < 0 || first > len(items) {
		r.fail(codeInvalidParams, "unknown cursor")
		return
	}
	items, next := items[first:], ""
	if size := r.session.script.PageSize; size > 0 && len(items) > size {
		items, next = items[:size], fmt.Sprintf(`,"nextCursor":"%d"`, first+size)
	}
	r.replyCacheable(quote(key), ":[", strings.Join(items, ","), "]", next)
}

// slowly runs work beside other requests. Its context ends if the client cancels.
func (r *request) slowly(work func(context.Context)) {
	s, key := r.session, idKey(r.ID)
	ctx, cancel := context.WithCancel(r.ctx)
	s.state.Lock()
	s.running[key] = func() {
		r.settle()
		cancel()
	}
	s.state.Unlock()
	r.spawn(func() {
		defer cancel()
		defer r.settle()
		work(ctx)
		s.state.Lock()
		defer s.state.Unlock()
		delete(s.running, key)
	})
}
