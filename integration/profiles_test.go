//go:build unix

package integration_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func profile(name string, servers ...config.Server) *config.Config {
	return &config.Config{Profile: name, Servers: servers}
}

func TestProfilesShareAServerButNotFiltersOrTrust(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	first := start(t, s.Server, child(t, "private", faults.Script{}).Server)
	wary := s.Server
	wary.Untrusted, wary.Tools.Include = true, []string{"effect", "peek"}
	work := first.apply(profile("work", wary))

	equal(t, "profiles", fmt.Sprint(first.sys.Profiles()), "[default work]")
	equal(t, "its tools", fmt.Sprint(work.tools("s")), "[effect peek]")
	work.call("s", "peek", "")
	work.fails(messages.NeedsApproval, "s", "effect", "")
	work.fails(messages.UnknownName, "s", "echo", "")
	first.call("s", "effect", "")
	equal(t, "starts", s.count(faults.Started), 1)

	work.fails(messages.UnknownName, "private", "echo", "")
	wantKind(t, work.Restart(work.ctx, "private"), messages.UnknownServer)
	equal(t, "servers in its status", len(work.Status()), 1)
	events := work.Events(work.ctx)
	first.fails(messages.OutcomeUnknown, "private", "die", "")
	first.recovers("private")
	must(t, first.sys.Close())
	for ev := range events {
		equal(t, "the server of an event", ev.Server, "s")
	}
}

func TestEachProfileUsesItsOwnSecrets(t *testing.T) {
	t.Parallel()
	s, home := child(t, "s", faults.Script{}), t.TempDir()
	s.Env["API_KEY"] = "${PROFILE_KEY}"
	for dir, dotenv := range map[string]string{".": "PROFILE_KEY=of-default", "profiles/work": "PROFILE_KEY=of-work", "profiles/bare": ""} {
		writeServers(t, filepath.Join(home, dir), map[string]any{"s": s.entry(nil)})
		writeFile(t, filepath.Join(home, dir, ".env"), dotenv)
	}
	first := launch(t, load(t, home), actors.Options{})
	work, bare := first.apply(load(t, home, config.Profile("work"))), first.apply(load(t, home, config.Profile("bare")))
	equal(t, "the default's", first.call("s", "env", `{"name":"API_KEY"}`), "value=of-default")
	equal(t, "work's", work.call("s", "env", `{"name":"API_KEY"}`), "value=of-work")
	contains(t, bare.fails(messages.InvalidConfig, "s", "env", "").text, "PROFILE_KEY")

	for range 3 {
		_, err := work.try("s", "fail", "")
		must(t, err)
	}
	work.fails(messages.BreakerOpen, "s", "fail", "")
	first.call("s", "echo", "")
}

func TestALoginIsNeverSharedBetweenProfiles(t *testing.T) {
	t.Parallel()
	s := config.Server{Name: "s", URL: oauthtest.New(t, oauthtest.Options{}).Protect(scripted(t, faults.Script{})), OAuth: &config.OAuth{}}
	first := startWith(t, actors.Options{StateDir: t.TempDir()}, s)
	must(t, first.Login(first.ctx, "s", messages.Login{Browser: oauthtest.Approve}))
	first.recovers("s")
	first.apply(profile("work", s)).fails(messages.NeedsLogin, "s", "echo", "")
}

func TestReloadingOrRemovingAProfileLeavesTheOthersWorking(t *testing.T) {
	t.Parallel()
	shared, own := child(t, "shared", faults.Script{}), child(t, "own", faults.Script{})
	first := launch(t, profile("first", shared.Server, own.Server), actors.Options{})
	second := first.apply(profile("second", shared.Server))
	sharedPID, ownPID := second.pid("shared"), first.pid("own")

	running := first.begin(first.ctx, request("own", "sleep", `{"ms":200}`))
	own.await(t, 1, faults.Called, "sleep")
	own.Dir = t.TempDir()
	first.apply(profile("first", shared.Server, own.Server))
	must(t, <-running)
	awaitGone(t, ownPID)
	ownPID = first.pid("own")
	equal(t, "the unchanged server", first.pid("shared"), sharedPID)

	must(t, first.sys.RemoveProfile(first.ctx, "first"))
	awaitGone(t, ownPID)
	first.fails(messages.UnknownServer, "shared", "pid", "")
	equal(t, "the shared server, without its first user", second.pid("shared"), sharedPID)

	must(t, first.sys.RemoveProfile(first.ctx, "second"))
	awaitGone(t, sharedPID)
}

func TestAnUnsharedServerHasAnInstanceForEachCaller(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{})
	s.Share = config.ShareClient
	h := start(t, s.Server)
	pidFor := func(id string) int {
		res, err := h.Do(h.ctx, messages.Request{Server: "s", Name: "pid", Caller: messages.Caller{ID: id}})
		must(t, err)
		pid, err := strconv.Atoi(res.Text())
		must(t, err)
		return pid
	}
	ada, alan := pidFor("ada"), pidFor("alan")
	equal(t, "they share a process", ada == alan, false)
	h.Release("ada")
	awaitGone(t, ada)
	equal(t, "the other's process", pidFor("alan"), alan)
}
