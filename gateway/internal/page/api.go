package page

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// window is how far back timelines reach.
	window      = time.Hour
	stderrLines = 200
)

type tree struct {
	Version  string          `json:"version"`
	Now      time.Time       `json:"now"`
	Launched time.Time       `json:"launched"`
	From     time.Time       `json:"from"` // the start of every timeline
	Sessions int             `json:"sessions"`
	Nodes    []messages.Node `json:"nodes,omitempty"`
	Profiles []profile       `json:"profiles"`
}

type profile struct {
	Name    string `json:"name"`
	Servers []row  `json:"servers,omitempty"`
}

type row struct {
	messages.Status
	Timeline []span `json:"timeline,omitempty"`
}

func (p *page) tree(w http.ResponseWriter, _ *http.Request) {
	t := tree{Version: p.Version, Launched: p.launched, From: p.launched, Sessions: p.Sessions(), Nodes: p.System.Nodes(), Profiles: []profile{}}
	if start := time.Now().Add(-window); start.After(t.From) {
		t.From = start
	}
	for _, name := range p.System.Profiles() {
		shown := profile{Name: name}
		for _, s := range p.System.Profile(name).Status() {
			s.Withheld, s.Warnings, s.Advice = nil, nil, nil // sent for one server at a time
			s.Error = cut(s.Error, 200)
			shown.Servers = append(shown.Servers, row{s, p.history.timeline(name, s, t.From)})
		}
		t.Profiles = append(t.Profiles, shown)
	}
	t.Now = time.Now()
	reply(w, t)
}

// find returns the server or instance that a request names, or answers 404.
func (p *page) find(w http.ResponseWriter, r *http.Request) (*actors.View, messages.Status, bool) {
	query := r.URL.Query()
	view, server, instance := p.System.Profile(query.Get("profile")), query.Get("server"), query.Get("instance")
	all := view.Status()
	i := slices.IndexFunc(all, func(s messages.Status) bool { return s.Server == server && s.Instance == instance })
	if i < 0 {
		http.Error(w, "there is no such profile, server or instance", http.StatusNotFound)
		return nil, messages.Status{}, false
	}
	return view, all[i], true
}

type detail struct {
	messages.Status
	Memory int64            `json:"memoryBytes,omitempty"`
	Events []messages.Event `json:"events,omitempty"`
	Stderr []string         `json:"stderr,omitempty"`
}

func (p *page) server(w http.ResponseWriter, r *http.Request) {
	view, s, ok := p.find(w, r)
	if !ok {
		return
	}
	d := detail{Status: s, Events: p.history.events(r.URL.Query().Get("profile"), s), Stderr: view.Stderr(s.Server, stderrLines)}
	// Another node's PID means nothing here.
	if s.PID != 0 && (s.Owner == "" || s.Owner == s.Node) {
		d.Memory = proc.Memory([]int{s.PID})[s.PID]
	}
	reply(w, d)
}

type tool struct {
	Name        string `json:"name"`
	Original    string `json:"tool"`
	Description string `json:"description"`
	ReadOnly    bool   `json:"readOnly"`
}

func (p *page) tools(w http.ResponseWriter, r *http.Request) {
	view, s, ok := p.find(w, r)
	if !ok {
		return
	}
	tools := []tool{}
	for _, t := range view.Catalog().Tools {
		if t.Server == s.Server {
			tools = append(tools, tool{t.Name, printable.Line(cut(t.Original, 200)), printable.Text(cut(t.Description, 2000)), t.ReadOnly})
		}
	}
	reply(w, tools)
}

func (p *page) restart(w http.ResponseWriter, r *http.Request) {
	view, s, ok := p.find(w, r)
	if !ok {
		return
	}
	if err := view.Restart(r.Context(), s.Server); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// cut shortens text to a number of characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		return short + "…"
	}
	return text
}
