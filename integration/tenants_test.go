//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestOnlyShareAllSharesAProcessBetweenProfiles(t *testing.T) {
	t.Parallel()
	for _, share := range []config.Share{config.ShareAll, config.ShareProfile, config.ShareProject, config.ShareClient} {
		s, caller := child(t, "s", faults.Script{}), messages.Caller{ID: "1", Dir: t.TempDir()}
		s.Share = share
		acme := launch(t, profile("acme", s.Server), actors.Options{})
		globex := acme.apply(profile("globex", s.Server))
		pid := func(h *host) string {
			res, err := h.Do(h.ctx, messages.Request{Server: "s", Name: "pid", Caller: caller})
			must(t, err)
			return res.Text()
		}
		was := pid(acme)
		equal(t, fmt.Sprintf("share %q gives them one process", share), pid(globex) == was, share == config.ShareAll)
		globex.Release(caller.ID)
		equal(t, "the process, after the other profile has released that ID", pid(acme), was)
		equal(t, "instances in status", len(acme.Status()) > 1, share.PerCaller())
	}
}

func TestAProfileIsNotShownWhatAnothersCallMadeTheServerWrite(t *testing.T) {
	t.Parallel()
	const secret = "invoice-of-acme"
	s := child(t, "s", faults.Script{Faults: faults.MustParse("crash-before:tool=effect,text="+secret, "noise:tool=peek,text="+secret)})
	s.Policy.Restart = config.Temporary // The failure stays in sight.
	state := t.TempDir()
	acme := launch(t, profile("acme", s.Server), actors.Options{History: "host", StateDir: state}).ready()
	globex := acme.apply(profile("globex", s.Server))
	early := globex.Events(globex.ctx)

	acme.call("s", "peek", "")
	_, _ = acme.Do(acme.ctx, messages.Request{Server: "s", Name: "sleep", Arguments: []byte(`{"ms":1,"steps":1}`),
		Caller: messages.Caller{Progress: func(messages.Progress) { panic(secret) }}})
	contains(t, acme.fails(messages.OutcomeUnknown, "s", "effect", "").text, secret)
	own := acme.await("s", messages.Parked)
	contains(t, own.Error, secret)
	contains(t, fmt.Sprint(own.Warnings), secret)
	contains(t, fmt.Sprint(acme.Stderr("s", 10)), secret)

	refusal := globex.fails(messages.Unavailable, "s", "echo", "").text
	contains(t, refusal, "exit status 1 (the details are withheld")
	shown := fmt.Sprintf("%s %+v %q", refusal, globex.Status(), globex.Stderr("s", 10))
	late := globex.Events(globex.ctx)
	must(t, acme.sys.Close())
	for _, events := range []<-chan messages.Event{early, late} {
		for ev := range events {
			shown = fmt.Sprint(shown, " ", ev.Cause)
		}
	}
	history := readAll(t, filepath.Join(state, "profiles"))
	contains(t, history, `"event":"parked"`)
	shown += history
	if strings.Contains(shown, secret) {
		t.Errorf("the other profile was shown: %s", shown)
	}
}

func TestStderrIsWithheldFromBothProfilesOnceBothHaveCalled(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{Faults: faults.MustParse("crash-before:tool=effect,text=whose")})
	acme := launch(t, profile("acme", s.Server), actors.Options{})
	acme.apply(profile("globex", s.Server)).call("s", "echo", "")
	if text := acme.fails(messages.OutcomeUnknown, "s", "effect", "").text; strings.Contains(text, "whose") {
		t.Error(text)
	}
	eventually(t, "the host's log to have it", func() bool { return strings.Contains(acme.log.String(), "whose") })
}

func TestAProcessThatTwoProfilesHaveCalledLogsToNeither(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	acme := launch(t, profile("acme", s.Server), actors.Options{})
	globex := acme.apply(profile("globex", s.Server))
	logged := func(h *host) (lines int) {
		_, err := h.Do(h.ctx, messages.Request{Server: "s", Name: "log", Arguments: []byte(`{"level":"error","text":"whose"}`),
			Caller: messages.Caller{LogLevel: "debug", Log: func(json.RawMessage) { lines++ }}})
		must(t, err)
		return lines
	}
	equal(t, "lines while only one has called", logged(acme), 1)
	equal(t, "lines afterwards", logged(globex)+logged(acme), 0)
}

func TestAdviceAboutASharedServerNamesNoProfilesFile(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(refusing.Close)
	entry := func(profile string) config.Server {
		return config.Server{Name: "s", URL: refusing.URL, Headers: map[string]string{"Authorization": "Bearer expired"}, Source: "/" + profile + "/config.toml"}
	}
	acme := launch(t, profile("acme", entry("acme")), actors.Options{})
	contains(t, acme.fails(messages.NeedsLogin, "s", "echo", "").text, "/acme/config.toml")
	if text := acme.apply(profile("globex", entry("globex"))).fails(messages.NeedsLogin, "s", "echo", "").text; strings.Contains(text, "acme") {
		t.Error(text)
	}
}

func TestEachProfileHasItsOwnSamplingQuota(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Sampling.MaxRPM = 1
	acme := launch(t, profile("acme", s.Server), actors.Options{
		Sample: func(context.Context, string, *mcp.CreateMessageWithToolsParams) (*mcp.CreateMessageWithToolsResult, error) {
			return &mcp.CreateMessageWithToolsResult{Role: "assistant", Content: []mcp.Content{&mcp.TextContent{Text: "sampled"}}}, nil
		},
	})
	globex := acme.apply(profile("globex", s.Server))
	contains(t, acme.call("s", "sample", ""), "sampled")
	res, err := acme.try("s", "sample", "")
	contains(t, fmt.Sprint(res.Text(), err), "max_rpm")
	contains(t, globex.call("s", "sample", ""), "sampled")
	equal(t, "acme's requests", acme.Status()[0].Sampling.Requests, 2)
	equal(t, "globex's requests", globex.Status()[0].Sampling.Requests, 1)
}

func TestSlogGetsTheLogWithTheProfileOnEachLine(t *testing.T) {
	t.Parallel()
	log, shared := &buffer{}, child(t, "shared", faults.Script{})
	acme := launch(t, profile("acme", shared.Server, config.Server{Name: "broken"}), actors.Options{Slog: slog.New(slog.NewTextHandler(log, nil))}).ready()
	acme.apply(profile("globex", shared.Server)).call("shared", "log", `{"level":"warning","text":"disk is full"}`)
	must(t, acme.sys.Close())
	for _, want := range []string{
		`level=INFO msg=ready profile=acme server=shared`,
		`level=WARN msg="the entry needs a command or a url" profile=acme server=broken`,
		`level=WARN msg="disk is full" profile=acme,globex server=shared`,
	} {
		contains(t, strings.ReplaceAll(log.String(), " logger=faults", ""), want)
	}
	equal(t, "debug lines", strings.Count(log.String(), "DEBUG"), 0)
	equal(t, "lines with a profile", strings.Count(log.String(), " profile="), strings.Count(log.String(), "\n"))
}
