package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// An instance is the state of a scripted server during one start.
type instance struct {
	script      *Script
	incarnation *incarnation
	offered     capabilities

	mu        sync.Mutex
	listed    []string // the tools' definitions
	tools     map[string]tool
	listeners map[*listener]struct{}
	touches   map[string]int // by URI
	count     int
	inFlight  int
	busiest   int
}

type tool struct {
	definition string
	run        func(*request, arguments)
	verbatim   bool
}

func newInstance(script *Script, inc *incarnation) *instance {
	in := &instance{
		script: script, incarnation: inc,
		tools: map[string]tool{}, listeners: map[*listener]struct{}{}, touches: map[string]int{},
	}
	_ = json.Unmarshal([]byte(script.Capabilities), &in.offered) // resolve has checked it
	for _, b := range builtins() {
		if len(script.Tools) == 0 || slices.Contains(script.Tools, b.name) {
			in.addTool(script.Prefix+b.name, tool{definition: b.definition(script.Prefix), run: b.run, verbatim: b.verbatim})
		}
	}
	for _, definition := range script.RawTools {
		var named struct{ Name string }
		_ = json.Unmarshal([]byte(definition), &named) // a broken one is listed all the same
		in.addTool(named.Name, tool{definition: oneLine(definition), run: sayCalled, verbatim: true})
	}
	for i := range script.Filler {
		in.addPlainTool(fmt.Sprint("filler", i+1))
	}
	return in
}

func (in *instance) addTool(name string, t tool) {
	in.listed = append(in.listed, t.definition)
	in.tools[name] = t
}

func (in *instance) addPlainTool(name string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, exists := in.tools[in.script.Prefix+name]; !exists {
		in.addTool(in.script.Prefix+name, tool{definition: builtin{name: name}.definition(in.script.Prefix), run: sayCalled, verbatim: true})
	}
}

func (in *instance) tool(name string) (tool, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	t, found := in.tools[name]
	return t, found
}

func (in *instance) toolDefinitions() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.listed // it is only ever appended to
}

func (in *instance) countInFlight(change int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.inFlight += change; in.inFlight > in.busiest {
		in.busiest = in.inFlight
		in.incarnation.ledger.record(Entry{Event: Busiest, InFlight: in.busiest})
	}
}

// interests is the filter of subscriptions/listen.
type interests struct {
	Tools     bool     `json:"toolsListChanged,omitempty"`
	Prompts   bool     `json:"promptsListChanged,omitempty"`
	Resources bool     `json:"resourcesListChanged,omitempty"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

// A listener hears of changes: a session, or a subscriptions/listen request.
type listener struct {
	interests        // under the instance's lock
	meta      string // a member for the params of each notification, or empty
	send      func(frame []byte)
}

func (in *instance) listen(to *listener) (stop func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.listeners[to] = struct{}{}
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.listeners, to)
	}
}

// announce sends a notification to the listeners that want it. member may be empty.
func (in *instance) announce(method, member string, wants func(interests) bool) {
	in.mu.Lock()
	audience := slices.DeleteFunc(slices.Collect(maps.Keys(in.listeners)), func(to *listener) bool { return !wants(to.interests) })
	in.mu.Unlock()
	for _, to := range audience {
		separator := ""
		if member != "" && to.meta != "" {
			separator = ","
		}
		to.send(notificationFrame(method, "{"+member+separator+to.meta+"}"))
	}
}
