package oauth

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/oauth/oauthtest"
)

const childURL, childHome = "OAUTH_TEST_URL", "OAUTH_TEST_HOME"

// child makes three calls at once for each line that it reads, and prints their error.
func child(url, home string) {
	u, err := newUser(&config.Server{Name: "docs", URL: url, OAuth: &config.OAuth{}}, home)
	if err != nil {
		panic(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(u.calls(context.Background(), 3))
	}
}

func (u *user) calls(ctx context.Context, n int) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = u.call(ctx) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func TestEightProcessesSurviveAHundredExpiries(t *testing.T) {
	t.Parallel()
	const processes, expiries = 8, 100
	w := newWorld(t, oauthtest.Options{})
	w.loggedIn()

	var inputs []io.Writer
	var outputs []*bufio.Reader
	for range processes {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), childURL+"="+w.entry.URL, childHome+"="+w.home, "GORACE=atexit_sleep_ms=0")
		cmd.Stderr = os.Stderr
		in, err := cmd.StdinPipe()
		must(t, err)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		t.Cleanup(func() {
			in.Close()
			must(t, cmd.Wait())
		})
		inputs, outputs = append(inputs, in), append(outputs, bufio.NewReader(out))
	}

	for round := range expiries {
		w.Expire()
		if round%2 == 0 {
			// Half of the expiries show in the file, and the rest only as a 401.
			w.expireIn(-time.Second)
		}
		for _, in := range inputs {
			fmt.Fprintln(in)
		}
		for i, out := range outputs {
			if line, err := out.ReadString('\n'); line != "<nil>\n" {
				t.Fatalf("expiry %d, process %d: %s %v", round, i, line, err)
			}
		}
	}
	equal(t, "counts", w.Counts(), oauthtest.Counts{Registrations: 1, Logins: 1, Refreshes: expiries, TokenRequests: expiries + 1})
}
