// Package osv refuses to launch packages that the OSV database lists as malware.
//
// The check fails open: a server must not be down because OSV is.
package osv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	defaultEndpoint = "https://api.osv.dev/v1/query"
	defaultTTL      = time.Hour
	// checkWait bounds a whole check, whatever its packages and pages.
	checkWait = 10 * time.Second
	// minOutageWait is the shortest unanswered wait that shows the service to be unreachable.
	minOutageWait = 2 * time.Second
	// outageBackoff is how long an unreachable service is left alone.
	outageBackoff = 5 * time.Minute
	// maxAdvisories is the most that an error names.
	maxAdvisories = 3
)

// Options configures a Checker. The zero value asks the public service.
type Options struct {
	// Endpoint is the URL of the query method.
	Endpoint string
	// CacheFile shares verdicts between processes. Empty keeps them in memory.
	CacheFile string
	// TTL is how long a verdict holds. Zero means 1h, and a negative value that
	// every check asks.
	TTL    time.Duration
	Client *http.Client
	Log    zerolog.Logger
}

// FromEnv returns o with the settings of OSV_ENDPOINT and OSV_CHECK_CACHE_TTL,
// which is in seconds.
func FromEnv(o Options) Options {
	o.Endpoint = cmp.Or(strings.TrimSpace(os.Getenv("OSV_ENDPOINT")), o.Endpoint)
	text := strings.TrimSpace(os.Getenv("OSV_CHECK_CACHE_TTL"))
	if text == "" {
		return o
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	switch ttl, err := time.ParseDuration(text); {
	case err != nil:
		o.Log.Warn().Msg("OSV_CHECK_CACHE_TTL is not a number of seconds, and is ignored")
	case ttl == 0:
		o.TTL = -1
	default:
		o.TTL = ttl
	}
	return o
}

// A Checker asks OSV about packages. It is safe for concurrent use, and runs no
// goroutine of its own.
type Checker struct {
	opts  Options
	cache *cache

	mu       sync.Mutex
	inFlight map[string]chan struct{} // by key; closed when the query ends
}

// New returns a Checker. It does no I/O.
func New(opts Options) *Checker {
	opts.Endpoint = cmp.Or(opts.Endpoint, defaultEndpoint)
	opts.TTL = cmp.Or(opts.TTL, defaultTTL)
	opts.Client = httpclient.ForService(opts.Client, os.Getenv, nil)
	return &Checker{opts: opts, cache: newCache(opts), inFlight: map[string]chan struct{}{}}
}

// A Resolver returns the versions that may run of a package that is not pinned.
type Resolver func(context.Context, launcher.Package) ([]string, error)

// Check returns a permanent error if pkg, or a package installed with it, is known
// malware in the version that would run, and ctx's error if ctx ends first. When OSV gives no answer within 10s,
// or half the time to ctx's deadline, it returns nil.
func (c *Checker) Check(ctx context.Context, pkg launcher.Package, resolve Resolver) error {
	wait := checkWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2) // the server needs time to start
	}
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for _, p := range append([]launcher.Package{pkg}, pkg.With...) {
		if err := c.judge(bounded, p, resolve); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return ctx.Err()
}

// judge asks about any version first. Few packages have an advisory, so few cost a
// request to their registry. One that has stays blocked until its version is cleared.
func (c *Checker) judge(ctx context.Context, pkg launcher.Package, resolve Resolver) error {
	advisories, _ := c.advisories(ctx, pkg)
	switch {
	case len(advisories) == 0:
		return nil
	case pkg.Version != "":
		return blocked(pkg, advisories, "", "Remove this server. If you are sure that it is safe, set malware_check to false on it.")
	}
	const pin = "Remove this server, or pin a version that the advisories do not cover."
	versions, err := resolve(ctx, pkg)
	if err != nil {
		return blocked(pkg, advisories, ", and which version would run is not known: "+err.Error(), pin)
	}
	for _, version := range versions {
		chosen := launcher.Package{Ecosystem: pkg.Ecosystem, Name: pkg.Name, Version: version}
		switch own, answered := c.advisories(ctx, chosen); {
		case len(own) > 0:
			return blocked(chosen, own, ", and that version would run", pin)
		case !answered:
			return blocked(pkg, advisories, ", and did not say whether that covers "+version, pin)
		}
	}
	return nil
}

func blocked(pkg launcher.Package, advisories []string, more, next string) error {
	text := fmt.Sprintf("blocked: OSV lists the %s package %s as malware (%s)%s", pkg.Ecosystem, pkg, strings.Join(advisories, ", "), more)
	return &failure.Error{Class: failure.Permanent, Next: next, Err: errors.New(printable.Line(text))}
}

// advisories returns a package's malware advisories, and whether OSV has ever said.
// With no answer the last verdict stands, however old: an outage does not clear known malware.
func (c *Checker) advisories(ctx context.Context, pkg launcher.Package) (advisories []string, answered bool) {
	key := string(pkg.Ecosystem) + "|" + pkg.Name + "|" + pkg.Version
	release, ok := c.lockKey(ctx, key)
	if ok {
		defer release()
	}
	known, ask := c.cache.lookup(key, time.Now())
	if !ask {
		return known.Advisories, !known.Checked.IsZero()
	}

	began := time.Now()
	found, err := query(ctx, c.opts.Client, c.opts.Endpoint, pkg)
	if err == nil || len(found) > 0 {
		c.cache.record(key, found, time.Now())
		return found, true
	}
	_, rejected := errors.AsType[queryError](err)
	_, panicked := errors.AsType[*task.PanicError](err)
	if !rejected && !panicked && (ctx.Err() == nil || time.Since(began) >= minOutageWait) {
		c.cache.recordOutage(time.Now())
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.opts.Log.Warn().Err(err).Stringer("package", pkg).Msg("the malware check got no answer from OSV")
	}
	return known.Advisories, !known.Checked.IsZero()
}

// lockKey waits until nobody else is asking about key, or ctx ends.
func (c *Checker) lockKey(ctx context.Context, key string) (release func(), ok bool) {
	for {
		c.mu.Lock()
		done, busy := c.inFlight[key]
		if !busy {
			done = make(chan struct{})
			c.inFlight[key] = done
		}
		c.mu.Unlock()
		if !busy {
			return func() {
				c.mu.Lock()
				delete(c.inFlight, key)
				c.mu.Unlock()
				close(done)
			}, true
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, false
		}
	}
}
