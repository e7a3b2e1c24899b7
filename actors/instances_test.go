package actors_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// count returns the counter of the instance that serves a caller.
func (r *rig) count(caller messages.Caller) string {
	r.t.Helper()
	req := request("counter", `{}`)
	req.Caller = caller
	result, err := r.Do(r.t.Context(), req)
	r.must(err)
	return result.Text()
}

func (r *rig) instances() int {
	synctest.Wait()
	return len(r.Status()) - 1
}

func TestEachClientGetsAnInstanceUntilItLeavesOrIdles(t *testing.T) {
	entry := config.Server{Share: config.ShareClient, Policy: config.Policy{MaxInstances: 2}}
	setup{entry: entry, opts: actors.Options{Gateway: true}}.run(t, func(r *rig) {
		ann, bob := messages.Caller{ID: "ann"}, messages.Caller{ID: "bob"}
		equal(r, "counters", r.count(ann)+r.count(ann)+r.count(bob), "121")
		equal(r, "the one that lists", r.status().State, messages.Idle)
		busy := []*pending{r.begin(from("ann", "sleep", `{"ms":1000}`, 0)), r.begin(from("bob", "sleep", `{"ms":1000}`, 0))}
		r.fails(r.begin(from("cyd", "echo", `{}`, 0)).wait(), messages.Busy)
		r.must(errors.Join(busy[0].wait(), busy[1].wait()))

		r.Release("ann")
		equal(r, "instances", r.instances(), 1)
		equal(r, "counters", r.count(ann)+r.count(bob), "12")
		time.Sleep(30 * time.Minute)
		equal(r, "instances after idling", r.instances(), 0)
	})
}

func TestAClientThatReturnsAtOnceGetsANewInstance(t *testing.T) {
	setup{entry: config.Server{Share: config.ShareClient}}.run(t, func(r *rig) {
		var clients sync.WaitGroup // There are several, so that the root is busy.
		for _, id := range []string{"ann", "bob", "cyd", "dee"} {
			clients.Go(func() {
				for range 50 {
					equal(r, "a new instance's counter", r.count(messages.Caller{ID: id}), "1")
					r.Release(id)
				}
			})
		}
		clients.Wait()
	})
}

func TestEachProjectGetsAnInstanceInItsDirectory(t *testing.T) {
	one, two := t.TempDir(), t.TempDir()
	setup{entry: config.Server{Share: config.ShareProject}}.run(t, func(r *rig) {
		counters := r.count(messages.Caller{ID: "ann", Dir: one}) + r.count(messages.Caller{ID: "bob", Dir: one}) + r.count(messages.Caller{Dir: two})
		equal(r, "counters", counters, "121")
		dialled := r.dialled.all()
		equal(r, "directories", [2]string{dialled[1].Dir, dialled[2].Dir}, [2]string{one, two})
	})
}

func TestAReloadedPolicyReachesInstances(t *testing.T) {
	setup{entry: config.Server{Share: config.ShareClient}}.run(t, func(r *rig) {
		r.count(messages.Caller{ID: "ann"})
		r.apply("", func(s *config.Server) { s.Policy.InstanceIdleTimeout = time.Minute })
		time.Sleep(time.Minute)
		equal(r, "instances", r.instances(), 0)
	})
}

// A presence is a client that is connected, with a stream open or not.
type presence struct{ streaming, left atomic.Bool }

func (p *presence) Connected() bool { return !p.left.Load() }
func (p *presence) Streaming() bool { return p.streaming.Load() }

// as makes a request as a gateway does for a client that it knows more of.
func (r *rig) as(client backend.Client, req messages.Request) (messages.Result, error) {
	return backend.TreeOf(r).Do(r.t.Context(), &backend.Call{Profile: config.DefaultProfile, Request: req, Client: client, Began: time.Now()})
}

func (r *rig) countAs(id string, p *presence) string {
	r.t.Helper()
	res, err := r.as(backend.Client{Presence: p}, from(id, "counter", `{}`, 0))
	r.must(err)
	time.Sleep(time.Second)
	return res.Text()
}

func TestAtTheLimitTheInstanceThatIdledLongestGivesWay(t *testing.T) {
	setup{entry: config.Server{Share: config.ShareClient, Policy: config.Policy{MaxInstances: 3}}}.run(t, func(r *rig) {
		listening, quiet := new(presence), new(presence)
		listening.streaming.Store(true)
		equal(r, "counters", r.countAs("ann", listening)+r.countAs("bob", quiet)+r.countAs("cyd", quiet)+r.countAs("dee", quiet), "1111")
		equal(r, "instances", r.instances(), 3)
		equal(r, "the counters of ann, cyd and bob", r.countAs("ann", listening)+r.countAs("cyd", quiet)+r.countAs("bob", quiet), "221")
	})
}

func TestAConnectedClientKeepsItsInstanceUnlessTheEntrySetsATime(t *testing.T) {
	for written, kept := range map[time.Duration]int{0: 1, 30 * time.Minute: 0} {
		setup{entry: config.Server{Share: config.ShareClient, Policy: config.Policy{InstanceIdleTimeout: written}}}.run(t, func(r *rig) {
			client := new(presence)
			r.countAs("ann", client)
			time.Sleep(5 * time.Hour)
			equal(r, "instances", r.instances(), kept)
			client.left.Store(true)
			time.Sleep(30 * time.Minute)
			equal(r, "instances once it has left", r.instances(), 0)
		})
	}
}
