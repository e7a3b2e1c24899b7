//go:build unix

package integration_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAServerThatNeedsALoginRevivesAfterAnotherSystemMakesOne(t *testing.T) {
	t.Parallel()
	for name, oauth := range map[string]*config.OAuth{"auth: oauth": {}, "no auth key": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			as, server, home := oauthtest.New(t, oauthtest.Options{}), scripted(t, faults.Script{}), t.TempDir()
			servers := []config.Server{{Name: "s", URL: as.Protect(server), OAuth: oauth}}
			h := launch(t, &config.Config{Home: home, Servers: servers}, actors.Options{})
			parksAndRevives := func() {
				contains(t, h.fails(messages.NeedsLogin, "s", "effect", "").text, "Call View.Login")
				equal(t, "the reason", h.await("s", messages.Parked).Parked, messages.ParkedForLogin)

				other := launch(t, &config.Config{Home: home, Servers: servers}, actors.Options{OneShot: true})
				must(t, other.Login(other.ctx, "s", messages.Login{Browser: oauthtest.Approve}))
				must(t, other.sys.Close())
				h.await("s", messages.Ready)
				h.call("s", "effect", "")
			}
			parksAndRevives()
			as.Expire()
			h.call("s", "effect", "")
			as.Revoke()
			parksAndRevives()

			equal(t, "effects", server.Ledger().Count(faults.Effect), 3)
			equal(t, "logins", as.Counts().Logins, 2)
		})
	}
}
