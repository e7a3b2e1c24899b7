//go:build unix

package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// fetching returns an entry whose ${secret:it} is what a script prints.
func fetching(t *testing.T, s config.Server, script string, settings ...string) config.Server {
	t.Helper()
	must(t, s.Set(append(settings, "secret_commands.it="+encode([]string{"sh", "-c", script}))...))
	return s
}

func TestASecretIsFetchedAtEachStartAndHiddenAfterAReload(t *testing.T) {
	t.Parallel()
	home, store := t.TempDir(), filepath.Join(t.TempDir(), "store")
	s := child(t, "s", faults.Script{}).Server
	s.Command, s.Args = "sh", append([]string{"-c", `echo "got ${#VALUE}: $VALUE" >&2; exec "$@"`, "sh", s.Command}, s.Args...)
	s = fetching(t, s, "cat "+store, "env.VALUE=${secret:it}")
	writeFile(t, store, "quiet words\n")
	h := launch(t, &config.Config{Home: home, Servers: []config.Server{s}}, actors.Options{}).ready()
	pid := h.pid("s")

	writeFile(t, store, "other quiet text\n")
	h.apply(&config.Config{Home: home, Servers: []config.Server{s}})
	equal(t, "the process after a reload", h.pid("s"), pid)
	must(t, h.Restart(h.ctx, "s"))
	died := h.fails(messages.OutcomeUnknown, "s", "die", "")
	must(t, h.sys.Close())
	contains(t, readAll(t, home), "got 11: [REDACTED]", "got 16: [REDACTED]")
	equal(t, "it is shown", strings.Contains(readAll(t, home)+h.log.String()+died.text+encode(h.Config()), "quiet"), false)
}

func TestProfilesShareNoServerThatFetches(t *testing.T) {
	t.Parallel()
	s := fetching(t, child(t, "s", faults.Script{}).Server, "echo value", "env.VALUE=${secret:it}")
	h := start(t, s)
	equal(t, "one process", h.pid("s") == h.apply(&config.Config{Profile: "other", Servers: []config.Server{s}}).pid("s"), false)
}

func TestASecretStaysHiddenHoweverManyOtherProfilesFetch(t *testing.T) {
	t.Parallel()
	s := child(t, "s", faults.Script{}).Server
	h := start(t, fetching(t, s, "echo quiet words", "env.VALUE=${secret:it}"))
	h.pid("s")
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprintf("secret_commands.n%d=%s", i, encode([]string{"echo", fmt.Sprint("another-", i)})), fmt.Sprintf("env.V%d=${secret:n%d}", i, i))
	}
	must(t, s.Set(many...))
	h.apply(&config.Config{Profile: "other", Servers: []config.Server{s}}).pid("s")
	equal(t, "the secrets that are hidden", strings.Join(h.Config().Servers[0].Fetched.All(), ","), "quiet words")
}

func TestARemoteServerGetsItsSecrets(t *testing.T) {
	t.Parallel()
	server := scripted(t, faults.Script{})
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("X-Own") + r.URL.Query().Get("own"); given != "right-words" {
			http.Error(w, "I do not know "+given, http.StatusBadRequest)
			return
		}
		server.ServeHTTP(w, r)
	}))
	for _, setting := range []string{"headers.X-Own=${secret:it}", "url=" + url + "/mcp?own=${secret:it}"} {
		s := config.Server{Name: "s", URL: url + "/mcp"}
		start(t, fetching(t, s, "echo right-words", setting)).call("s", "echo", "")
		refused := start(t, fetching(t, s, "echo wrong-words", setting)).await("s", messages.Parked).Error
		contains(t, refused, "I do not know [REDACTED]")
		equal(t, "it is shown", strings.Contains(refused, "wrong-words"), false)
	}
}

func TestAnOAuthClientsSecretCanBeFetched(t *testing.T) {
	t.Parallel()
	issuer, home := oauthtest.New(t, oauthtest.Options{Clients: map[string]string{"app": "open-sesame"}}), t.TempDir()
	s := config.Server{Name: "s", URL: issuer.Protect(scripted(t, faults.Script{}))}
	s = fetching(t, s, "echo open-sesame", "oauth.client_id=app", "oauth.client_secret=${secret:it}")
	h := launch(t, &config.Config{Home: home, Servers: []config.Server{s}}, actors.Options{}).ready()
	must(t, h.Login(h.ctx, "s", messages.Login{Browser: oauthtest.Approve}))
	h.call("s", "echo", "")
	issuer.Expire()
	h.call("s", "echo", "")
	equal(t, "it is stored", strings.Contains(readAll(t, home), "open-sesame"), false)
}

func TestASecretThatCannotBeFetchedStartsNothing(t *testing.T) {
	t.Parallel()
	pidFile := filepath.Join(t.TempDir(), "pid")
	hangs := fmt.Sprintf("echo half-printed; sleep 600 & echo $! >%s; wait", pidFile)
	for script, want := range map[string]string{
		"echo half-printed; echo not signed in >&2; exit 3": "exit status 3; its stderr ended with:\n  not signed in",
		"true": "it is empty",
		hangs:  "there was no answer within 2s",
	} {
		s := child(t, "s", faults.Script{})
		entry := fetching(t, s.Server, script, "env.VALUE=${secret:it}", "connect_retries=0")
		if script == hangs {
			must(t, entry.Set("secret_timeout=2s"))
		}
		status := start(t, entry).await("s", messages.Parked)
		contains(t, status.Error, `fetching "it" from its command`, want)
		equal(t, "its output is shown", strings.Contains(status.Error, "half-printed"), false)
		equal(t, "starts", s.count(faults.Started), 0)
	}
	text, err := os.ReadFile(pidFile)
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	awaitGone(t, pid)
}
