package formats

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/tokenstore"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/pins"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/schemacache"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/osv"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/store"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const state = ".hermes/hermes-mcp/"

// A home is a user's home directory that holds the samples.
type home struct {
	*testing.T
	dir string
}

func unpack(t *testing.T) home {
	t.Helper()
	dir, err := os.MkdirTemp("", "v1") // t.TempDir may be too long for a socket
	h := home{t, dir}
	h.must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	archive, err := txtar.ParseFile("testdata/v1.txtar")
	h.must(err)
	for i, f := range archive.Files {
		archive.Files[i].Data = bytes.ReplaceAll(f.Data, []byte("$HOME"), []byte(filepath.ToSlash(dir)))
	}
	h.must(txtar.Write(archive, dir))
	t.Setenv("HERMES_HOME", h.path(".hermes"))
	t.Setenv("HERMES_MCP_CONFIG", "")
	return h
}

func (h home) path(name string) string { return filepath.Join(h.dir, name) }

func (h home) read(name string) string {
	h.Helper()
	data, err := os.ReadFile(h.path(name))
	h.must(err)
	return string(data)
}

func (h home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h home) equal(got, want any) {
	h.Helper()
	if !reflect.DeepEqual(got, want) {
		h.Errorf("got %+v, want %+v", got, want)
	}
}

// spares gives a file a later version, and requires that write leaves it so.
func (h home) spares(name string, write func() error) error {
	h.Helper()
	later := regexp.MustCompile(`("version": ?)1\b`).ReplaceAllString(h.read(name), "${1}999")
	h.equal(later != h.read(name), true)
	h.must(os.WriteFile(h.path(name), []byte(later), 0o600))
	err := write()
	h.equal(h.read(name), later)
	return err
}

// refuses also requires that write says why.
func (h home) refuses(name string, write func() error) {
	h.Helper()
	err := h.spares(name, write)
	if _, ok := errors.AsType[*store.VersionError](err); !ok {
		h.Errorf("%s of a later version gave %v", name, err)
	}
}

const pinnedTool = `{"name":"read","description":"Reads a note","inputSchema":{"type":"object"}}`

func listing(tool string) *catalog.Listing {
	return catalog.Parse("notes", catalog.Raw{
		Revision: "2025-11-25", Info: []byte(`{"name":"notes","version":"1"}`), Capabilities: []byte(`{"tools":{}}`),
		Instructions: "Keeps notes.", Tools: []json.RawMessage{[]byte(tool)},
	})
}

func changedListing() *catalog.Listing {
	return listing(strings.Replace(pinnedTool, "Reads", "Deletes", 1))
}

func TestHistory(t *testing.T) {
	h := unpack(t)
	const name = state + "history.jsonl"
	entries, err := new(history.Reader).Next(history.File(h.path(state)))
	h.must(err)
	h.equal(len(entries), 2)
	again, err := json.Marshal(entries[0].Line)
	h.must(err)
	for key, saved := range jsonrpc.Members([]byte(entries[0].Raw)) {
		h.equal(string(jsonrpc.Get(again, key)), string(saved))
	}
	ev := entries[1]
	h.equal([]string{ev.Event, ev.Server, ev.Instance, ev.Cause}, []string{"restart", "notes", "project /work", "it exited with status 3"})

	later := strings.NewReplacer(`"version":1`, `"version":999`, `"time":"2026-12-26T12:10:59.2Z"`, `"time":{}`).Replace(h.read(name))
	h.must(os.WriteFile(h.path(name), []byte(later), 0o600))
	recorder := history.Start(history.Options{Via: "run", StateDir: func(*config.Config) string { return h.path(state) }})
	recorder.SetProfile("default", &config.Config{})
	recorder.Event("default", messages.Event{Kind: messages.Replacing, Server: "notes", Cause: "its entry has changed"})
	recorder.Close()
	var reader history.Reader
	entries, err = reader.Next(h.path(name))
	h.must(err)
	h.equal([]any{len(entries), reader.Later, reader.Damaged, strings.HasPrefix(h.read(name), later)}, []any{1, 2, 0, true})
}

func TestConfig(t *testing.T) {
	h := unpack(t)
	cfg, err := config.Load()
	h.must(err)
	h.equal(len(cfg.Warnings), 0)
	s := cfg.WithDefaults().Servers[0]
	h.equal([]any{s.Name, s.Err, s.Args, s.Env["API_KEY"], s.Parallel}, []any{"notes", nil, []string{"-u"}, "sample-secret", true})

	h.must(os.WriteFile(h.path(".hermes/mcp.toml"), []byte(h.read(".hermes/mcp.toml")+"invented_later = 1\n"), 0o600))
	cfg, err = config.Load()
	h.must(err)
	h.equal([]any{len(cfg.Warnings), cfg.WithDefaults().Servers[0].Err}, []any{1, nil})
}

func TestSchemaCache(t *testing.T) {
	h := unpack(t)
	cache := schemacache.New(h.path(state + "cache/schemas"))
	l, ok := cache.Load("notes", "key", time.Now())
	h.equal(ok && l.Equal(listing(pinnedTool)), true)
	h.refuses(state+"cache/schemas/notes/2c70e12b7a0646f92279f427c7b38e73.json", func() error {
		return cache.Save("notes", "key", changedListing(), time.Now(), nil)
	})
}

// allClear is an OSV that knows of no malware.
type allClear struct{}

func (allClear) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func TestMalwareCache(t *testing.T) {
	h := unpack(t)
	const file, century = state + "cache/osv.json", 100 * 365 * 24 * time.Hour
	check := func() error {
		opts := osv.Options{Endpoint: "http://osv.example/", CacheFile: h.path(file), TTL: century, Client: &http.Client{Transport: allClear{}}}
		return osv.New(opts).Check(t.Context(), launcher.Package{Ecosystem: "npm", Name: "bad", Version: "1.0.0"}, nil)
	}
	if err := check(); err == nil || !strings.Contains(err.Error(), "MAL-2026-1") {
		t.Errorf("the saved verdict gave %v", err)
	}
	h.must(h.spares(file, check))
}

func TestPins(t *testing.T) {
	h := unpack(t)
	open := func() *pins.Store { return pins.New(h.path(state+"pins"), config.DefaultProfile) }
	changes, err := open().Changes("notes", changedListing())
	h.must(err)
	h.equal(changes, []pins.Change{{Tool: "read", Before: []byte(pinnedTool), After: changedListing().Tools[0].Raw}})
	h.refuses(state+"pins/notes.json", func() error {
		withheld, _ := open().Check(&config.Server{Name: "notes"}, listing(pinnedTool))
		h.equal(len(withheld), 1)
		return open().Approve("notes", changes)
	})
}

func TestLogin(t *testing.T) {
	h := unpack(t)
	const stem = ".hermes/mcp-tokens/wiki"
	s := tokenstore.New(h.path(".hermes"), "wiki", &url.URL{Scheme: "https", Host: "wiki.example", Path: "/mcp"})
	binding := tokenstore.Binding{
		Issuer: "https://login.example", TokenEndpoint: "https://login.example/token",
		Resource: "https://wiki.example/mcp", Client: tokenstore.Client{ID: "client"},
	}
	login, err := s.Read()
	h.must(err)
	h.equal(*login, tokenstore.Login{Binding: binding, Token: tokenstore.Token{
		Access: "access", Refresh: "refresh", Scope: "read", Expiry: time.Unix(1800000000, 0), Lifetime: time.Hour,
	}})
	h.equal(s.Challenge(), tokenstore.Challenge{Scope: "read", StepUp: "write"})
	h.equal(s.Registration().RedirectURIs, []string{"http://127.0.0.1:27890/callback"})
	// A login and a refresh both read before they write.
	h.refuses(stem+".json", func() error { _, err := s.Read(); return err })

	// Once Hermes has refreshed it, only the other file has the binding.
	h.must(os.WriteFile(h.path(stem+".json"), []byte(`{"access_token":"next","token_type":"Bearer"}`), 0o600))
	login, err = s.Read()
	h.must(err)
	h.equal(*login, tokenstore.Login{Binding: binding, Token: tokenstore.Token{Access: "next"}})
	h.refuses(stem+".binding.json", func() error { return s.Bind(binding) })
	h.refuses(stem+".challenge.json", func() error { return s.Remember(tokenstore.Challenge{Scope: "other"}) })

	// Without that too, the login is as Hermes alone would have left it.
	h.must(os.Remove(h.path(stem + ".binding.json")))
	login, err = s.Read()
	h.must(err)
	h.equal([]any{login.Unbound, login.Issuer, login.Client.ID}, []any{true, binding.Issuer, binding.Client.ID})
}

func TestImportJournal(t *testing.T) {
	undo := func() error { _, err := setup.Undo(t.Context(), "", false); return err }
	h := unpack(t)
	h.must(undo())
	h.equal(h.read(".cursor/mcp.json"), h.read(state+"backups/f338f106ce14-mcp.json"))
	unpack(t).refuses(state+"applied.json", undo)
}

func TestSetupJournal(t *testing.T) {
	h := unpack(t)
	job := setup.Job{Undo: true, Files: []string{h.path("editor.json")}}
	plans, err := job.Plan()
	h.must(err)
	h.must(job.Apply(t.Context(), plans))
	h.equal(h.read("editor.json"), `{"mcpServers": {"notes": {"command": "cat -u"}, "mine": {"command": "hermes-mcp", "args": ["run", "--", "cat"]}}}`+"\n")
	unpack(t).refuses(state+"setup.json", func() error { _, err := job.Plan(); return err })
}

// keeps decodes a sample into v, and requires that v encodes all that the sample had.
func (h home) keeps(name string, v any) {
	h.Helper()
	h.must(json.Unmarshal([]byte(h.read(name)), v))
	encoded, err := json.Marshal(v)
	h.must(err)
	var saved, now any
	h.must(errors.Join(json.Unmarshal([]byte(h.read(name)), &saved), json.Unmarshal(encoded, &now)))
	if !covers(now, saved) {
		h.Errorf("%s has become %s", name, encoded)
	}
}

// covers reports whether two JSON values are equal but for members that now has gained.
func covers(now, saved any) bool {
	switch saved := saved.(type) {
	case map[string]any:
		members, ok := now.(map[string]any)
		for key, value := range saved {
			ok = ok && covers(members[key], value)
		}
		return ok
	case []any:
		elements, ok := now.([]any)
		for i, value := range saved {
			ok = ok && len(elements) == len(saved) && covers(elements[i], value)
		}
		return ok
	default:
		return now == saved
	}
}

func TestChaos(t *testing.T) {
	h := unpack(t)
	_, err := chaos.Load(h.path("chaos/scenario.toml"))
	h.must(err)
	var reports []*chaos.Report
	h.keeps("chaos/report.json", &reports)
	var junit strings.Builder
	h.must(chaos.WriteJUnit(&junit, reports))
	h.equal(junit.String(), h.read("chaos/report.xml"))
}

func TestLedger(t *testing.T) {
	h := unpack(t)
	ledger, err := faults.ReadLedger(h.path("chaos/ledger"))
	h.must(err)
	h.equal([]int{ledger.Count(faults.Started), ledger.Count(faults.Received), ledger.Count(faults.Fired), ledger.Count(faults.Replied)}, []int{1, 2, 1, 1})
	h.equal(ledger.Of(faults.Called), faults.Ledger{{
		Event: faults.Called, Time: time.Date(2026, 12, 25, 11, 47, 11, 314219300, time.UTC),
		PID: 19620, Name: "echo", Detail: `{"message":"hi"}`, Tag: "7",
	}})
}

func TestControlProtocol(t *testing.T) {
	h := unpack(t)
	h.keeps("control/greeting.json", new(control.Info))
	h.keeps("control/request.json", new(control.Request))
	h.keeps("control/reply.json", new(control.Reply))

	// A gateway of a later version is asked for nothing but to stop.
	at, err := config.Locate()
	h.must(err)
	endpoint := control.At(at)
	h.must(endpoint.Prepare())
	listener, err := net.Listen("unix", endpoint.File(".sock"))
	h.must(err)
	defer listener.Close()
	greeting, asked := strings.Replace(h.read("control/greeting.json"), `"protocol":1`, `"protocol":999`, 1), make(chan string, 1)
	go func() {
		defer close(asked)
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, greeting)
			line, _ := bufio.NewReader(conn).ReadString('\n')
			asked <- line
			_, _ = io.WriteString(conn, "{}\n")
		}
	}()
	conn, err := endpoint.Dial(t.Context())
	h.must(err)
	defer conn.Close()
	_, err = conn.Do(t.Context(), control.Request{Op: control.Status})
	_, refused := errors.AsType[*control.VersionError](err)
	h.equal(refused, true)
	_, err = conn.Do(t.Context(), control.Request{Op: control.Stop})
	h.must(err)
	h.equal(<-asked, `{"op":"stop"}`+"\n")
}
