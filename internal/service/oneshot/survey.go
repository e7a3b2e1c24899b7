package oneshot

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A survey asks the running gateways of a config about a target's servers, for a caller in dir.
type survey struct {
	*gateways
	purpose  purpose
	dir      string
	endpoint control.Endpoint
	opts     Options
}

// findGateways decides which of a target's servers are left to a gateway. The caller must close the result.
func findGateways(ctx context.Context, t *Target, p purpose, dir string, opts Options) *gateways {
	g := &gateways{used: map[string]Copy{}, parked: map[string]Copy{}, target: t, canElicit: opts.Elicit != nil}
	endpoint, err := control.Locate(opts.Source...)
	if err != nil || t.adHoc || len(t.Servers) == 0 { // With no home there is no gateway.
		return g
	}
	found := endpoint.Find(ctx, endpoint.RunsConfig)
	if err := found.Unresponsive(); err != nil {
		opts.Warnf("%v", err)
	}
	s := survey{g, p, dir, endpoint, opts}
	for _, conn := range found.Conns {
		before := len(g.used)
		err := s.ask(ctx, conn)
		_, otherVersion := errors.AsType[*control.VersionError](err)
		_, refused := errors.AsType[*messages.Error](err)
		if err != nil && (otherVersion || refused || opts.Verbose) {
			opts.Warnf("the %s is not used: %v", conn.Info.Describe(), err)
		}
		if len(g.used) > before {
			g.conns = append(g.conns, conn)
		} else {
			_ = conn.Close()
		}
	}
	return g
}

// ask takes from one gateway the servers that no earlier one has.
func (s survey) ask(ctx context.Context, conn *control.Conn) error {
	wanted := s.wanted()
	if len(wanted.Fingerprints) == 0 {
		return nil
	}
	client, err := s.clientOf(ctx, conn)
	var all []remote.Described
	if _, refused := errors.AsType[*messages.Error](err); refused && s.purpose == toDiagnose {
		all, err = s.describeByStatus(ctx, conn.Info.PID, wanted)
	} else if err == nil {
		all, err = s.describe(ctx, client, wanted)
	}
	if err != nil {
		return err
	}
	serves := slices.ContainsFunc(all, func(d remote.Described) bool { return !d.Differs && d.Lists != nil && !d.Parked })
	for _, d := range all {
		name, share := d.Key.Server, s.shareOf(d.Key.Server)
		c := Copy{Gateway: conn.Info, Status: speaksFor(d.Status, share, s.dir), Differs: d.Differs, offer: d.Offer(), client: client}
		switch {
		case s.purpose.leaves(&d, serves):
			if s.purpose.connectsAfresh() && runsOldEntry(c.Status) {
				c.offer.Parked, c.Status.Error = true, c.Status.Replacing
			} else if s.purpose.connectsAfresh() && !isUp(c.Status) {
				c.offer.Parked = true
			}
			s.used[name] = c
			if d.Differs && s.purpose == toList {
				s.opts.Warnf("server %q: %s", name, c.Difference())
			}
		case d.Differs && s.opts.Verbose:
			s.opts.Warnf("the %s is not used for %q: its entries differ from ours", conn.Info.Describe(), name)
		case !d.Differs && isParkedFor(c.Status, share, s.dir):
			s.parked[name] = c
		}
	}
	return nil
}

// Difference says what it means that a copy Differs.
func (c Copy) Difference() string {
	return "this is the copy in the " + c.Gateway.Describe() + ", which reads the entry otherwise: it has other variables, or has not reloaded"
}

func (s survey) shareOf(name string) config.Share {
	for _, server := range s.target.Servers {
		if server.Name == name {
			return server.Share
		}
	}
	return config.ShareAll
}

func (s survey) wanted() remote.Wanted {
	t := s.target
	wanted := remote.Wanted{Fingerprints: map[string]string{}, CacheAfter: t.cacheAfter, StartNone: s.purpose.connectsAfresh()}
	for _, server := range t.needed() {
		entry := t.Config.Resolve(*server)
		if _, taken := s.used[entry.Name]; taken || entry.Err != nil {
			continue
		}
		wanted.Fingerprints[entry.Name], wanted.Wait = remote.Fingerprint(&entry, s.dir), max(wanted.Wait, entry.Policy.ConnectTimeout)
		if !entry.Lazy {
			wanted.Fresh = append(wanted.Fresh, entry.Name)
		}
	}
	return wanted
}

func (s survey) clientOf(ctx context.Context, conn *control.Conn) (*remote.Client, error) {
	if _, err := conn.Do(ctx, control.Request{Op: control.Backend, Profile: s.endpoint.Profile, Dir: s.dir}); err != nil {
		return nil, err
	}
	transport, err := conn.RoundTripper(ctx)
	return &remote.Client{
		Name: "the gateway", Transport: transport, URL: url.URL{Scheme: "http", Host: "gateway"}, Header: http.Header{}, Closed: context.Background(),
	}, err
}

// describe asks again, if the answer is to be a verdict, while a process is starting or being replaced.
func (s survey) describe(ctx context.Context, client *remote.Client, wanted remote.Wanted) ([]remote.Described, error) {
	const interval = 100 * time.Millisecond
	defer s.opts.Progress("")
	for deadline := time.Now().Add(wanted.Wait); ; wanted.Wait = time.Until(deadline) {
		answer, err := client.Post(ctx, remote.PathDescribe, wanted)
		if err != nil {
			return nil, err
		}
		var all []remote.Described
		err = answer.Next(&all)
		answer.Close()
		changing := slices.IndexFunc(all, func(d remote.Described) bool {
			status := speaksFor(d.Status, s.shareOf(d.Key.Server), s.dir)
			return hasProcess(status) && isChanging(status, time.Now())
		})
		if err != nil || changing < 0 || !s.purpose.connectsAfresh() || time.Now().After(deadline) {
			return all, err
		}
		s.opts.Progress("Waiting for " + all[changing].Key.Server + " in the gateway…")
		wait.Sleep(ctx, interval) // The next request fails if ctx has ended.
	}
}

// describeByStatus is for a gateway that an upgrade has left running, which tells us no lists.
func (s survey) describeByStatus(ctx context.Context, pid int, wanted remote.Wanted) (all []remote.Described, _ error) {
	found := s.endpoint.Find(ctx, func(info control.Info) bool { return info.PID == pid })
	defer found.Close()
	if err := found.Missing(); err != nil {
		return nil, err
	}
	reply, err := found.Conns[0].Do(ctx, control.Request{Op: control.Status})
	statuses := map[string][]messages.Status{}
	for _, server := range reply.Report.Servers {
		if server.Profile == s.endpoint.Profile && wanted.Fingerprints[server.Server] != "" {
			statuses[server.Server] = append(statuses[server.Server], server.Status)
		}
	}
	for name, status := range statuses {
		all = append(all, remote.Described{Entry: remote.Entry{Key: backend.Key{Server: name}, Status: status, Lists: &catalog.Raw{}}})
	}
	return all, err
}
