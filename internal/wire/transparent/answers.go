package transparent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// An Answer is the result of a request, or else its error.
type Answer struct {
	Result, Error json.RawMessage
}

func (a *Answer) reply(id json.RawMessage) []byte {
	if a.Error != nil {
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`, id, a.Error)
	}
	return jsonrpc.AppendResult(nil, id, a.Result)
}

// A Record is what a server has answered to a client that declared itself in one way.
type Record struct {
	// Answers has the handshake, the lists and what listens were granted, by request.
	Answers      map[string]*Answer
	AsksForRoots bool
}

// A Cache keeps the Records of one server, by what the client declared. Its faults only cost a start.
type Cache interface {
	Load(declared string) Record
	Save(declared string, r Record)
}

// answers is a session's Record. Its changes return a function that saves them, to be called
// without the session's lock.
type answers struct {
	cache    Cache // or nil
	declared string
	record   Record
}

// open loads the record for a request that declares what the client is.
func (as *answers) open(f *Frame) {
	if as.cache == nil {
		return
	}
	var declared string
	if meta := jsonrpc.Get(f.Params, "_meta"); f.Method == Initialize {
		declared = keyOf(f)
	} else if version := jsonrpc.Get(meta, revision.MetaProtocolVersion); version != nil && as.declared == "" {
		declared = fmt.Sprintf("%s %s %s", version, jsonrpc.Get(meta, revision.MetaClientInfo), jsonrpc.Get(meta, revision.MetaClientCapabilities))
	}
	if declared != "" && declared != as.declared {
		asked := as.record.AsksForRoots
		as.declared, as.record = declared, as.cache.Load(declared)
		as.record.AsksForRoots = as.record.AsksForRoots || asked
	}
}

// keyOf is the same for requests that ask for the same thing.
func keyOf(f *Frame) string {
	key := []byte(f.Method)
	for name, value := range jsonrpc.Members(f.Params) {
		if name != "_meta" && !jsonrpc.IsNull(value) {
			key = fmt.Appendf(key, " %s=%s", name, value)
		}
	}
	return string(key)
}

func (as *answers) get(f *Frame) *Answer {
	if len(as.record.Answers) == 0 || f.ID == nil || !f.IsSetup() {
		return nil
	}
	return as.record.Answers[keyOf(f)]
}

// lasts reports whether an answer would be the same another time.
func lasts(f *Frame, a *Answer) bool {
	switch {
	case f.Method == Discover:
		return true // A legacy server refuses it in any words.
	case a.Error != nil:
		return f.IsList() && string(jsonrpc.Get(a.Error, "code")) == strconv.Itoa(jsonrpc.CodeMethodNotFound)
	case f.Method == listen:
		return len(a.Result) > 0 && len(resourcesOf(f)) == 0
	default:
		return f.Method == Initialize || f.IsList()
	}
}

func (as *answers) put(f *Frame, a *Answer) (save func()) {
	if as.declared == "" {
		return func() {}
	}
	key := keyOf(f)
	old, keep := as.record.Answers[key], lasts(f, a) && len(as.record.Answers) < maxLists
	if old == nil && !keep || old != nil && bytes.Equal(old.Result, a.Result) && bytes.Equal(old.Error, a.Error) {
		return func() {}
	}
	// A save that is under way reads the old map.
	next := map[string]*Answer{}
	maps.Copy(next, as.record.Answers)
	delete(next, key)
	if keep {
		next[key] = a
	}
	as.record.Answers = next
	return as.saver()
}

func (as *answers) setAsksForRoots() (save func()) {
	known := as.record.AsksForRoots
	as.record.AsksForRoots = true
	if known || as.declared == "" {
		return func() {}
	}
	return as.saver()
}

func (as *answers) saver() func() {
	cache, declared, record := as.cache, as.declared, as.record
	return func() { cache.Save(declared, record) }
}
