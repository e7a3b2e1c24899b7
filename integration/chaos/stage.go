package chaos

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/process/secret"
	"github.com/hermes-mcp/hermes-mcp/internal/process/usage"
	"github.com/hermes-mcp/hermes-mcp/internal/service/samples"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A stage is a temporary directory, and the servers of a run behind their fronts.
type stage struct {
	id      string // marks its processes
	dir     string
	home    string // the user's, for logins and commands
	servers []*server
	undo    []func()
}

// A server is one that takes part in a run.
type server struct {
	// entry is what the tree is given. It leads to the front.
	entry config.Server
	plan  faults.Plan
	// upstream is nil on stdio.
	upstream *upstream
	// held is written by the monitor alone.
	held map[int][]usage.Sample
}

func newStage(home string) (*stage, error) {
	dir, err := os.MkdirTemp("", "hermes-mcp-chaos-")
	if err != nil {
		return nil, err
	}
	st := &stage{id: rand.Text(), dir: dir, home: home}
	st.dir, err = filepath.Abs(dir) // A server may run in another directory.
	return st, err
}

// close ends what the tree should have ended, so that a broken promise costs nothing.
func (st *stage) close() {
	st.killStragglers()
	for _, undo := range slices.Backward(st.undo) {
		undo()
	}
	_ = os.RemoveAll(st.dir)
}

func (st *stage) stateDir() string { return filepath.Join(st.dir, "state") }

// config has no Home, so the tree cannot touch the user's state.
func (st *stage) config() *config.Config {
	cfg := &config.Config{}
	for _, s := range st.servers {
		cfg.Servers = append(cfg.Servers, s.entry)
	}
	return cfg
}

// cast returns the resolved entries that a scenario names, with their secrets and short timers.
func (st *stage) cast(ctx context.Context, s *spec, cfg *config.Config) ([]config.Server, error) {
	timeouts := map[string]duration{}
	if len(s.Samples) > 0 {
		cfg = &config.Config{}
	}
	for _, sample := range s.Samples {
		for i := range max(sample.Count, 1) {
			name := sample.Name
			if sample.Count > 0 {
				name += strconv.Itoa(i + 1)
			}
			entry, err := st.sample(name, sample)
			if err != nil {
				return nil, err
			}
			cfg.Servers, timeouts[name] = append(cfg.Servers, entry), sample.Timeout
		}
	}
	entries, err := named(s, cfg.WithDefaults().Servers)
	if err != nil {
		return nil, badScenario(s.Name, err)
	}
	for i, entry := range entries {
		filled, err := secret.Source{Profile: cfg.Profile, Environment: cfg.Environment}.Fill(ctx, &entry)
		if err != nil {
			return nil, fmt.Errorf("server %q: %w", entry.Name, err)
		}
		entries[i] = *filled
		policy := s.Policy
		policy.Timeout = cmp.Or(timer(timeouts[entry.Name]), policy.Timeout)
		entries[i].Policy = policy.shorten(entry.Policy)
	}
	return entries, nil
}

// named picks the enabled entries that a scenario names, and checks that it can use them.
func named(s *spec, entries []config.Server) ([]config.Server, error) {
	var names []string
	var picked []config.Server
	patterns := s.patterns()
	for _, entry := range entries {
		if entry.Disabled {
			continue
		}
		names = append(names, entry.Name)
		if !slices.ContainsFunc(patterns, func(p *string) bool { return matches(*p, entry.Name) }) {
			continue
		}
		if entry.Err != nil {
			return nil, fmt.Errorf("server %q cannot be used: %s", entry.Name, redact.New(entry.Secrets).String(entry.Err.Error()))
		}
		if entry.Sandbox != nil {
			return nil, fmt.Errorf("server %q has a sandbox, and faults can be put only in front of an unconfined process", entry.Name)
		}
		picked = append(picked, entry)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(*pattern, name) }) {
			return nil, fmt.Errorf("no enabled server is named %q; %s", *pattern, hint(*pattern, names))
		}
	}
	for _, step := range s.Steps {
		for _, entry := range picked {
			if step.signals() && matches(step.Server, entry.Name) && (entry.Kind() != config.Stdio || !canSignal) {
				return nil, fmt.Errorf("kill, stop and resume need a stdio server on Unix, which %q is not; use crash or freeze", entry.Name)
			}
		}
	}
	return picked, nil
}

// sample returns the entry of a healthy sample server, and starts it if it is remote.
func (st *stage) sample(name string, s sampleSpec) (entry config.Server, err error) {
	script := faults.Script{Name: name, NoMemory: true}
	if s.Revision != "" {
		script.Revisions = []string{s.Revision}
	}
	if s.Transport == "" || s.Transport == "stdio" {
		if entry, err = samples.Server(script); err != nil {
			return entry, err
		}
		env := map[string]string{}
		maps.Copy(env, entry.Env)
		maps.Copy(env, s.Env)
		entry.Env, entry.Parallel = env, s.Parallel
		return entry, nil
	}
	remote, err := faults.New(script)
	if err != nil {
		return entry, err
	}
	st.undo = append(st.undo, remote.Close)
	address, err := st.serve(remote)
	return config.Server{Name: name, URL: address + s.Transport, Transport: config.Transport(s.Transport), Parallel: s.Parallel}, err
}

// serve runs a handler on loopback until the stage closes, and returns its URL.
func (st *stage) serve(handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	web := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = web.Serve(listener) }() // It ends with Close.
	st.undo = append(st.undo, func() { _ = web.Close() })
	return "http://" + listener.Addr().String() + "/", nil
}

// add puts a front before each of the entries.
func (st *stage) add(ctx context.Context, entries []config.Server, seed uint64) error {
	for _, actual := range entries {
		n := len(st.servers)
		file := filepath.Join(st.dir, strconv.Itoa(n))
		s := &server{
			held: map[int][]usage.Sample{},
			plan: faults.Plan{Seed: seed + uint64(n), Ledger: file + ".ledger", Board: faults.Board(file + ".board")},
			entry: config.Server{
				Name: actual.Name, Source: actual.Source, Secrets: actual.Secrets, Policy: actual.Policy,
				Parallel: actual.Parallel, Untrusted: actual.Untrusted, Protocol: actual.Protocol,
				Tools: actual.Tools, Roots: actual.Roots, Sampling: actual.Sampling, Elicitation: actual.Elicitation,
			},
		}
		front := st.frontURL
		if actual.Kind() == config.Stdio {
			front = st.frontProcess
		}
		if err := front(ctx, s, &actual); err != nil {
			return fmt.Errorf("server %q: %s", actual.Name, redact.New(actual.Secrets).String(err.Error()))
		}
		st.servers = append(st.servers, s)
	}
	return nil
}

// secrets knows every credential that the servers have been given so far.
func (st *stage) secrets() *redact.Redactor {
	var all []string
	for _, s := range st.servers {
		if all = append(all, s.entry.Secrets...); s.upstream != nil {
			all = append(all, s.upstream.account.Secrets()...)
		}
	}
	return redact.New(all)
}
