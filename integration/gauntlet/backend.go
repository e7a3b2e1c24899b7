//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

var standardTools = []string{"echo", "blob", "sleep", "die", "pid", "grow", "env", "wedge", "ask", "raw"}

// server is one entry of the configuration that a gateway is given.
type server struct {
	name     string
	script   faults.Script
	command  []string // for a stdio server, once the rig has started
	url      string   // for a remote one
	timeout  int      // seconds allowed to a tool call; 0 leaves the gateway's default
	parallel bool     // the server may be sent several calls at once
}

// stdio configures a backend with these faults. It keeps to a revision that every gateway speaks.
func (r *rig) stdio(name string, faultTexts ...string) *server {
	s := &server{name: name, script: faults.Script{
		Name:         "gauntlet",
		Revisions:    []string{"2025-06-18"},
		Capabilities: `{"tools":{"listChanged":true}}`,
		Tools:        standardTools,
		Prefix:       name + "_",
		AnyTool:      true,
		NoGETStream:  true,
		Faults:       faults.MustParse(faultTexts...),
		Ledger:       r.ledgerPath(name),
	}}
	r.servers = append(r.servers, s)
	return s
}

// unrecorded configures a healthy backend with no ledger, which would cost a write for each call.
func (r *rig) unrecorded(name string) *server {
	s := r.stdio(name)
	s.script.Ledger = ""
	return s
}

func (s *server) addTools(names []string) {
	for _, name := range names {
		s.script.RawTools = append(s.script.RawTools,
			fmt.Sprintf(`{"name":%s,"description":%s,"inputSchema":{"type":"object"}}`, quote(name), quote("Test tool "+name)))
	}
}

func (s *server) prepare() {
	if s.url == "" {
		command, err := s.script.Command()
		check(err, "scripting "+s.name)
		s.command = append([]string{command.Path}, command.Args...)
	}
}

// remote serves a backend over Streamable HTTP on loopback.
type remote struct {
	backend *faults.Server
	web     http.Server
}

// remote configures an HTTP backend that is not listening yet.
func (r *rig) remote(name string) *remote {
	s := r.stdio(name)
	s.script.Tools = append(slices.Clone(standardTools), "effect")
	backend, err := faults.New(s.script)
	check(err, "scripting "+name)
	rem := &remote{backend: backend, web: http.Server{Addr: freeAddress(), Handler: backend}}
	s.url = "http://" + rem.web.Addr + "/mcp"
	r.remotes = append(r.remotes, rem)
	return rem
}

func (r *remote) up() {
	listener, err := net.Listen("tcp", r.web.Addr)
	check(err, "listening")
	go func() { _ = r.web.Serve(listener) }()
}

func (r *remote) down() {
	r.backend.Close()
	_ = r.web.Close()
}

func (r *remote) inject(fault string) {
	_, err := r.backend.Inject(faults.MustParse(fault)[0])
	check(err, "injecting "+fault)
}

func (r *rig) ledgerPath(backend string) string { return filepath.Join(r.dir, backend+".ledger") }

// ledger is how a scenario sees behind the gateway.
func (r *rig) ledger(backend string) faults.Ledger {
	ledger, err := faults.ReadLedger(r.ledgerPath(backend))
	check(err, "reading the ledger")
	return ledger
}

func (r *rig) recorded(limit time.Duration, backend string, event faults.Event) {
	r.within(limit, fmt.Sprint(backend, " records ", event), func() error {
		if r.ledger(backend).Count(event) == 0 {
			return errors.New("no such entry")
		}
		return nil
	})
}

func (r *rig) isBackend(p process) bool {
	return slices.ContainsFunc(r.servers, func(s *server) bool { return s.command != nil && slices.Equal(p.command, s.command) })
}

// survivors returns the backends and their children that are still running.
// Their command lines tell them from a stranger that has since been given the same id.
func (r *rig) survivors() []int {
	var pids []int
	for _, s := range r.servers {
		ledger := r.ledger(s.name)
		for _, e := range append(ledger.Of(faults.Started), ledger.Of(faults.Spawned)...) {
			if p, alive := readProcess(e.PID); alive && (r.isBackend(p) || strings.Contains(strings.Join(p.command, " "), r.dir)) {
				pids = append(pids, e.PID)
			}
		}
	}
	return pids
}
