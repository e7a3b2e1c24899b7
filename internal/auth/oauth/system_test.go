package oauth_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A world is an authorization server and a home.
type world struct {
	*oauthtest.Server
	t     *testing.T
	entry config.Server
	home  string
}

func newWorld(t *testing.T, opts oauthtest.Options) *world {
	return &world{Server: oauthtest.New(t, opts), t: t, home: t.TempDir()}
}

// logIn logs in through a System of its own, as another process would.
func (w *world) logIn() {
	sys := w.start(actors.Options{OneShot: true}, w.entry)
	must(w.t, sys.Login(w.t.Context(), w.entry.Name, messages.Login{Browser: oauthtest.Approve}))
	must(w.t, sys.Close())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mcpHandler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "docs", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "search", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func (w *world) start(opts actors.Options, servers ...config.Server) *actors.System {
	sys, err := actors.Start(w.t.Context(), &config.Config{Home: w.home, Servers: servers}, opts)
	must(w.t, err)
	w.t.Cleanup(func() { must(w.t, sys.Close()) })
	must(w.t, sys.WaitReady(w.t.Context()))
	return sys
}

func search(ctx context.Context, sys *actors.System, server string) error {
	_, err := sys.Do(ctx, messages.Request{Method: messages.CallTool, Server: server, Name: "search"})
	return err
}

func TestParkedServerRevivesAfterALoginElsewhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oauthtest.Options{})
	w.entry = config.Server{Name: "docs", URL: w.Protect(mcpHandler()), Policy: config.Policy{ParkInterval: time.Hour}}
	sys := w.start(actors.Options{}, w.entry)
	failed, _ := errors.AsType[*messages.Error](search(t.Context(), sys, "docs"))
	if failed == nil || failed.Kind != messages.NeedsLogin || !strings.Contains(failed.Next, "Call View.Login") {
		t.Fatalf("err = %v, want it to say how to log in", failed)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	events := sys.Events(ctx)
	w.logIn()
	for event := range events {
		if event.State == messages.Ready {
			break
		}
	}
	must(t, ctx.Err())
	w.Expire()
	must(t, search(ctx, sys, "docs"))
}

func TestRefusedCredentialsOfTheEntryDoNotAdviseALogin(t *testing.T) {
	w := newWorld(t, oauthtest.Options{})
	sys := w.start(actors.Options{OneShot: true},
		config.Server{Name: "docs", URL: w.Protect(mcpHandler()), Headers: map[string]string{"Authorization": "Bearer outdated"}})
	if next := sys.Status()[0].Next; next != "Correct the credentials of its entry." {
		t.Errorf("next = %q", next)
	}
}

// TestFailuresShowNoSecret has every server repeat all that it was sent.
func TestFailuresShowNoSecret(t *testing.T) {
	t.Parallel()
	planted := []string{"inTheEnv1", "inTheArgs2", "inAHeader3", "inTheQuery4", "inTheUser5", "ofTheClient6"}
	w := newWorld(t, oauthtest.Options{Clients: map[string]string{"ours": planted[5]}})

	var status atomic.Int32
	healthy := mcpHandler()
	repeat := func(rw http.ResponseWriter, r *http.Request) {
		switch code := int(status.Load()); code {
		case 0:
			healthy.ServeHTTP(rw, r)
		case -1:
			panic(http.ErrAbortHandler)
		default:
			_ = r.ParseForm()
			_, password, _ := r.BasicAuth()
			rw.Header().Set("Location", "/moved?"+r.URL.RawQuery)
			rw.WriteHeader(code)
			fmt.Fprintln(rw, password, r.Header.Get("X-Api-Key"), r.Form, strings.Fields(r.Header.Get("Authorization") + " -")[1:])
		}
	}
	open := httptest.NewServer(http.HandlerFunc(repeat))
	t.Cleanup(open.Close)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)

	headers, query := map[string]string{"X-Api-Key": planted[2]}, "?api_key="+planted[3]
	w.entry = config.Server{
		Name: "docs", URL: w.Protect(http.HandlerFunc(repeat)) + query, Headers: headers,
		OAuth: &config.OAuth{ClientID: "ours", ClientSecret: planted[5]},
	}
	servers := []config.Server{
		w.entry,
		{Name: "basic", URL: strings.Replace(open.URL, "//", "//me:"+planted[4]+"@", 1) + query, Headers: headers},
		{Name: "tls", URL: untrusted.URL + query},
		{Name: "dies", Command: os.Args[0], Args: []string{"--token", planted[1]}, Env: map[string]string{oauth.Tattle: planted[0]}},
	}
	w.logIn()

	var logs, shown bytes.Buffer
	opts := actors.Options{Logger: zerolog.New(zerolog.SyncWriter(&logs)), OneShot: true}
	// Each fault meets a running System, and then one that is starting.
	provoke := func(fault func()) {
		status.Store(0)
		running := w.start(opts, servers[:2]...)
		fault()
		for _, sys := range []*actors.System{running, w.start(opts, servers...)} {
			for _, s := range sys.Status() {
				err := search(t.Context(), sys, s.Server)
				fmt.Fprintln(&shown, err, sys.Stderr(s.Server, 10))
			}
			fmt.Fprintln(&shown, sys.Status())
			must(t, sys.Close())
		}
	}
	for _, code := range []int32{200, 302, 400, 401, 403, 500, -1} {
		provoke(func() { status.Store(code) })
	}
	provoke(func() {
		w.Expire()
		status.Store(503)
		w.Intercept(func(rw http.ResponseWriter, r *http.Request) bool { repeat(rw, r); return true })
	})
	w.Intercept(nil)
	provoke(w.Revoke)

	for _, want := range []string{"[REDACTED]", "exit status 1", "certificate", "HTTP 403", "HTTP 500", "HTTP 503", "invalid_grant"} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("no failure says %q", want)
		}
	}
	places := map[string]string{"errors and status": shown.String(), "the log": logs.String()}
	must(t, filepath.WalkDir(filepath.Join(w.home, "hermes-mcp"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			places[path] = string(data)
		}
		return err
	}))
	for place, text := range places {
		for line := range strings.Lines(text) {
			if slices.ContainsFunc(slices.Concat(planted, w.Secrets()), func(s string) bool { return strings.Contains(line, s) }) {
				t.Errorf("a secret is in %s: %s", place, line)
			}
		}
	}
}
