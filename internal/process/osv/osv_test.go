package osv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const malware = `{"vulns":[{"id":"MAL-1"}]}`

func npm(name string) launcher.Package { return launcher.Package{Ecosystem: launcher.NPM, Name: name} }

func unknown(context.Context, launcher.Package) ([]string, error) {
	return nil, errors.New("no registry")
}

// A service answers in memory, so that it can run on synctest's clock.
type service struct {
	delay  time.Duration
	status int
	body   string
	asked  atomic.Int32
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	s.asked.Add(1)
	select {
	case <-time.After(s.delay):
		return &http.Response{StatusCode: s.status, Body: io.NopCloser(strings.NewReader(s.body))}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func (s *service) options(file string) Options {
	return Options{Endpoint: "http://localhost/?key=secret", CacheFile: file, Client: &http.Client{Transport: s}}
}

// expect checks a package, and then the verdict and the number of queries so far.
func (s *service) expect(t *testing.T, c *Checker, name string, blocked bool, asked int32) {
	t.Helper()
	if err := c.Check(t.Context(), npm(name), unknown); (err != nil) != blocked || s.asked.Load() != asked {
		t.Errorf("got %v after %d queries, want blocked %v after %d", err, s.asked.Load(), blocked, asked)
	}
}

func TestQueriesPagesAndError(t *testing.T) {
	queries := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		queries <- r.Method + " " + string(body)
		switch {
		case strings.Contains(string(body), "good"):
			fmt.Fprint(w, `{"vulns":[{"id":"GHSA-1"},{"id":"MAL-0","withdrawn":"2025-01-01T00:00:00Z"}]}`)
		case strings.Contains(string(body), "page_token"):
			fmt.Fprint(w, `{"vulns":[{"id":"MAL-1\u001b"},{"id":"MAL-2"},{"id":"MAL-3"},{"id":"MAL-4"}]}`)
		default:
			fmt.Fprint(w, `{"next_page_token":"next"}`)
		}
	}))
	defer server.Close()

	pkg := npm("good")
	pkg.With = []launcher.Package{{Ecosystem: launcher.PyPI, Name: "bad", Version: "1.0"}}
	err := New(Options{Endpoint: server.URL}).Check(t.Context(), pkg, unknown)
	const want = `blocked: OSV lists the PyPI package bad==1.0 as malware (MAL-1\x1b, MAL-2, MAL-3)`
	if of := failure.Of(err); of.Class != failure.Permanent || of.Next == "" || err.Error() != want {
		t.Fatalf("got %+v, want %s", of, want)
	}
	if got := []string{<-queries, <-queries, <-queries}; !slices.Equal(got, []string{
		`POST {"package":{"name":"good","ecosystem":"npm"}}`,
		`POST {"package":{"name":"bad","ecosystem":"PyPI"},"version":"1.0"}`,
		`POST {"package":{"name":"bad","ecosystem":"PyPI"},"version":"1.0","page_token":"next"}`,
	}) {
		t.Errorf("the queries were %q", got)
	}
}

func TestAPackageIsJudgedByTheVersionThatWouldRun(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case strings.Contains(string(body), "unanswered"):
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(string(body), "clean"):
			fmt.Fprint(w, "{}")
		default:
			fmt.Fprint(w, malware)
		}
	}))
	defer server.Close()
	c := New(Options{Endpoint: server.URL})
	for versions, want := range map[string]string{
		"clean":      "<nil>",
		"clean bad":  "a@bad as malware (MAL-1), and that version would run",
		"unanswered": "did not say whether that covers unanswered",
	} {
		err := c.Check(t.Context(), npm("a"), func(context.Context, launcher.Package) ([]string, error) { return strings.Fields(versions), nil })
		if !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", versions, err, want)
		}
	}
	if err := c.Check(t.Context(), npm("a"), unknown); !strings.HasSuffix(fmt.Sprint(err), "is not known: no registry") {
		t.Errorf("without a registry, got %v", err)
	}
	if err := c.Check(t.Context(), npm("clean"), nil); err != nil {
		t.Errorf("a package without advisories: %v", err)
	}
}

func TestAPanicInTheTransportCostsOneQuery(t *testing.T) {
	s, panicked := &service{status: 200, body: malware}, false
	opts := s.options("")
	opts.Client.Transport = httpclient.Func(func(r *http.Request) (*http.Response, error) {
		if !panicked {
			panicked = true
			panic("oops")
		}
		return s.RoundTrip(r)
	})
	c := New(opts)
	s.expect(t, c, "bad", false, 0)
	s.expect(t, c, "bad", true, 1)
}

func TestVerdictsAreSharedUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Second, status: 200, body: malware}
		opts := s.options(filepath.Join(t.TempDir(), "osv.json"))
		c := New(opts)
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { s.expect(t, c, "a", true, 1) })
		}
		wg.Wait()
		s.expect(t, New(opts), "a", true, 1)

		time.Sleep(time.Hour)
		s.body = "{}"
		s.expect(t, c, "a", false, 2)
		opts.Endpoint = "http://localhost/other"
		s.expect(t, New(opts), "a", false, 3)
		opts.TTL = -1
		s.expect(t, New(opts), "a", false, 4)
	})
}

func TestAMuteServiceIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Hour, status: 200, body: malware}
		var log strings.Builder
		opts := s.options(filepath.Join(t.TempDir(), "osv.json"))
		opts.Log = zerolog.New(&log)
		c, began := New(opts), time.Now()
		s.expect(t, c, "a", false, 1)
		s.expect(t, c, "a", false, 1)
		s.expect(t, c, "b", false, 1)
		s.expect(t, New(opts), "c", false, 1)
		if waited := time.Since(began); waited != checkWait {
			t.Errorf("waited %v", waited)
		}
		if strings.Count(log.String(), "no answer") != 1 || strings.Contains(log.String(), "secret") {
			t.Errorf("logged %s", &log)
		}

		time.Sleep(outageBackoff)
		s.delay = 0
		s.expect(t, c, "a", true, 2)
	})
}

func TestFailuresAreOpen(t *testing.T) {
	for _, tc := range []struct {
		status        int
		body          string
		first, second int32
	}{
		{503, malware, 1, 1},
		{200, "<html>", 1, 1},
		{400, "{}", 1, 2},
		{200, `{"next_page_token":"again"}`, maxPages, 2 * maxPages},
	} {
		s := &service{status: tc.status, body: tc.body}
		c := New(s.options(""))
		s.expect(t, c, "a", false, tc.first)
		s.expect(t, c, "b", false, tc.second)
	}
}

func TestAnOutageDoesNotClearKnownMalware(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{status: 200, body: malware}
		opts := s.options(filepath.Join(t.TempDir(), "osv.json"))
		s.expect(t, New(opts), "a", true, 1)
		time.Sleep(48 * time.Hour)
		s.status = 500
		s.expect(t, New(opts), "a", true, 2)
		s.expect(t, New(opts), "a", true, 2)
	})
}

func TestTheCallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Hour, status: 200, body: malware}
		c := New(s.options(""))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := c.Check(ctx, npm("a"), unknown); !errors.Is(err, context.Canceled) {
			t.Errorf("when cancelled, got %v", err)
		}
		ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := c.Check(ctx, npm("a"), unknown); err != nil {
			t.Errorf("with a short deadline, got %v", err)
		}
		s.delay = 0
		s.expect(t, c, "a", true, 3) // neither was taken for an outage
	})
}

func TestOnlyADamagedCacheIsReplaced(t *testing.T) {
	for content, replaced := range map[string]bool{"{": true, `{"version":99}`: false} {
		file := filepath.Join(t.TempDir(), "osv.json")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s := &service{status: 200, body: malware}
		s.expect(t, New(s.options(file)), "a", true, 1)
		if data, _ := os.ReadFile(file); (string(data) != content) != replaced || strings.Contains(string(data), "secret") {
			t.Errorf("%s became %s", content, data)
		}
	}
}

func TestTheOldestVerdictMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Second, status: 200, body: "{}"}
		c := New(s.options(""))
		for i := range int32(maxVerdicts + 1) {
			s.expect(t, c, fmt.Sprint(i), false, i+1)
		}
		s.expect(t, c, "1", false, maxVerdicts+1)
		s.expect(t, c, "0", false, maxVerdicts+2)
	})
}

func TestFromEnv(t *testing.T) {
	t.Setenv("OSV_ENDPOINT", "http://localhost/query")
	for text, want := range map[string]time.Duration{"": 0, "90": 90 * time.Second, "2h": 2 * time.Hour, "0": -1, "soon": 0} {
		t.Setenv("OSV_CHECK_CACHE_TTL", text)
		if got := FromEnv(Options{}); got.TTL != want || got.Endpoint != "http://localhost/query" {
			t.Errorf("%q gives %v and %s", text, got.TTL, got.Endpoint)
		}
	}
}
