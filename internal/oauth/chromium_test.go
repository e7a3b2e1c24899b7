package oauth

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hermes-mcp/hermes-mcp/integration/outside"
	"github.com/hermes-mcp/hermes-mcp/internal/oauth/oauthtest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestBrowserFlowInChromium(t *testing.T) {
	t.Parallel()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(outside.Program(t, "chromium")), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "no-proxy-server", "disable-dev-shm-usage",
		"disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	tab, cancel := chromedp.NewContext(ctx)
	defer cancel()

	w := newWorld(t, oauthtest.Options{Consent: true})
	u := w.user()
	browsed := make(chan error, 1)
	must(t, u.logIn(ctx, messages.Login{Browser: func(_ context.Context, page string) error {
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
	must(t, u.call(ctx))
}
