package transparent

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/notification"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// maxLists bounds the pages of lists that a session remembers.
const maxLists = 256

// A setup is what a client has arranged with its server, and what it has been told. It is
// what a new process lacks.
type setup struct {
	// handshake is the last that succeeded, and initialized the notification that followed it.
	handshake, initialized *Frame
	// logs says that the server takes a log level, and level is the last that was set.
	logs          bool
	level         *Frame
	subscriptions []*Frame
	listens       []*openListen
	lists         []heldList
}

// An openListen is a modern client's subscription. granted is nil until it is acknowledged.
type openListen struct {
	frame   *Frame
	granted json.RawMessage
}

// A heldList is a page of a list, as the client last had it.
type heldList struct {
	frame  *Frame
	digest [sha256.Size]byte
}

func (u *setup) legacy() bool { return u.handshake != nil && u.handshake.Method == Initialize }

func (u *setup) notified(f *Frame) {
	if f.Method == Initialized {
		u.initialized = f
	}
}

func (u *setup) answered(f *Frame, a *Answer) {
	switch {
	case f.IsList():
		u.hold(f, a)
	case a.Error != nil:
	case f.Method == Initialize, f.Method == Discover && !u.legacy():
		u.handshake, u.logs = f, jsonrpc.Get(jsonrpc.Get(a.Result, "capabilities"), "logging") != nil
	case f.Method == setLevel:
		u.level = f
	case f.Method == subscribe || f.Method == unsubscribe:
		u.subscriptions = slices.DeleteFunc(u.subscriptions, func(other *Frame) bool { return uriOf(other) == uriOf(f) })
		if f.Method == subscribe {
			u.subscriptions = append(u.subscriptions, f)
		}
	}
}

func uriOf(f *Frame) string { return jsonrpc.GetString(f.Params, "uri") }

// hold reports whether the client had that page, and had it otherwise.
func (u *setup) hold(f *Frame, a *Answer) (differs bool) {
	list, key := heldList{f, sha256.Sum256(a.Result)}, keyOf(f)
	if i := slices.IndexFunc(u.lists, func(held heldList) bool { return keyOf(held.frame) == key }); i >= 0 {
		differs, u.lists[i] = u.lists[i].digest != list.digest, list
	} else if len(u.lists) < maxLists {
		u.lists = append(u.lists, list)
	}
	return differs
}

func (u *setup) listen(id json.RawMessage) *openListen {
	if i := slices.IndexFunc(u.listens, func(l *openListen) bool { return jsonrpc.SameID(l.frame.ID, id) }); i >= 0 {
		return u.listens[i]
	}
	return nil
}

func (u *setup) watchesResources() bool {
	return len(u.subscriptions) > 0 || slices.ContainsFunc(u.listens, func(l *openListen) bool { return len(resourcesOf(l.frame)) > 0 })
}

// resourcesOf returns the URIs that a listen asks for.
func resourcesOf(f *Frame) []json.RawMessage {
	return slices.Collect(jsonrpc.Elements(jsonrpc.Get(jsonrpc.Get(f.Params, "notifications"), "resourceSubscriptions")))
}

// listChanges returns what tells the client that a list has changed: a modern one hears of
// it only through the listens that asked.
func (u *setup) listChanges(method string) (notifications [][]byte) {
	if u.legacy() {
		return [][]byte{jsonrpc.AppendNotification(nil, method, nil)}
	}
	key := strings.Split(method, "/")[1] + "ListChanged"
	for _, l := range u.listens {
		if string(jsonrpc.Get(jsonrpc.Get(l.frame.Params, "notifications"), key)) == "true" {
			notifications = append(notifications, jsonrpc.AppendNotification(nil, method, tagged(nil, l.frame.ID)))
		}
	}
	return notifications
}

// updates returns what tells the client that each resource that it watches may have changed.
func (u *setup) updates() (notifications [][]byte) {
	const method = "notifications/resources/updated"
	for _, f := range u.subscriptions {
		notifications = append(notifications, jsonrpc.AppendNotification(nil, method, notification.Updated(uriOf(f))))
	}
	for _, l := range u.listens {
		for _, uri := range resourcesOf(l.frame) {
			notifications = append(notifications, jsonrpc.AppendNotification(nil, method, tagged(jsonrpc.Set(nil, "uri", uri), l.frame.ID)))
		}
	}
	return notifications
}

// tagged returns params that belong to a listen.
func tagged(params, id json.RawMessage) json.RawMessage {
	return jsonrpc.Set(params, "_meta", jsonrpc.Set(nil, revision.MetaSubscriptionID, id))
}
