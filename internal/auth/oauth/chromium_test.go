package oauth

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestBrowserFlowInChromium(t *testing.T) {
	t.Parallel()
	tab := testenv.Chromium(t)

	w := newWorld(t, oauthtest.Options{Consent: true})
	u := w.user()
	browsed := make(chan error, 1)
	must(t, u.logIn(tab, messages.Login{Browser: func(_ context.Context, page string) error {
		err := chromedp.Do(tab, chromedp.Navigate(page))
		if err == nil {
			_, err = chromedp.RunResponse(tab, chromedp.Click("#approve"))
		}
		browsed <- err
		return err
	}}))
	must(t, <-browsed)
	text, err := chromedp.Run(tab, chromedp.Text("body > p"))
	must(t, err)
	if !strings.Contains(text, "You can close this tab") {
		t.Errorf("the page says %q", text)
	}
	must(t, u.call(tab))
}
