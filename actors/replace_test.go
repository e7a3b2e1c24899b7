package actors_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// commands returns those that have been started.
func (r *rig) commands() string {
	var all []string
	for _, s := range r.dialled.all() {
		all = append(all, s.Command)
	}
	return strings.Join(all, " ")
}

func TestAtAReloadTheOldProcessServesUntilAQuietMoment(t *testing.T) {
	setup{}.parallel().faulty("slow-start:start=2").run(t, func(r *rig) {
		tools := len(r.Tools())
		long := r.begin(from("ann", "sleep", `{"ms":20000}`, 0))
		r.apply("", anotherCommand)
		equal(r, "the old process answers", r.text("counter")+r.text("counter"), "12")
		r.must(long.wait())
		equal(r, "state", r.status().State, messages.Connecting)
		equal(r, "tools while the new one starts", len(r.Tools()), tools)
		equal(r, "the new process answers", r.text("counter"), "1")
		equal(r, "started", r.commands(), "unused another")
	})
}

func TestAfterABoundedWaitTheOldProcessDrains(t *testing.T) {
	setup{}.parallel().run(t, func(r *rig) {
		long := r.begin(from("ann", "sleep", `{"ms":50000}`, 0))
		r.apply("", anotherCommand)
		time.Sleep(30 * time.Second)
		s := r.status()
		equal(r, "status", fmt.Sprint(s.State, ": ", s.Replacing, ": ", s.WaitingFor[0].Name, " of ", s.WaitingFor[0].Caller), "draining: its entry has changed: sleep of ann")
		p := r.begin(request("echo", `{}`))
		r.must(errors.Join(long.wait(), p.wait()))
		equal(r, "wait", p.took, 20*time.Second)
		s = r.status()
		equal(r, "afterwards", fmt.Sprint(s.State, s.Replacing, s.WaitingFor), "ready[]")
	})
}

func TestWithOverlapTheNewProcessStartsFirst(t *testing.T) {
	overlapping := withPolicy(config.Policy{Overlap: config.Yes})
	overlapping.faulty("slow-start:start=2").run(t, func(r *rig) {
		r.apply("", anotherCommand)
		equal(r, "the old process answers meanwhile", r.text("counter")+r.text("counter"), "12")
		long := r.begin(request("sleep", `{"ms":20000}`))
		time.Sleep(2 * time.Second)
		equal(r, "the new process answers", r.text("counter"), "1")
		equal(r, "calls that keep the old one", len(r.status().WaitingFor), 1)
		r.must(long.wait())
	})
	overlapping.faulty("crash:start=2-3").run(t, func(r *rig) {
		r.text("counter")
		r.apply("", anotherCommand)
		equal(r, "the old process stays", r.text("counter"), "2")
		if s := r.status(); s.State != messages.Ready || !strings.Contains(s.Replacing, "the old one is still running") {
			r.t.Errorf("status = %+v", s)
		}
		time.Sleep(5 * time.Minute)
		equal(r, "the new one takes over once it starts", r.text("counter")+r.status().Replacing, "1")
	})
}

func TestAReloadReplacesEveryReplicaAndInstance(t *testing.T) {
	for name, entry := range map[string]config.Server{
		"replicas": {Policy: config.Policy{Replicas: 2}}, "overlapping replicas": {Policy: config.Policy{Replicas: 2, Overlap: config.Yes}},
		"instances": {Share: config.ShareClient},
	} {
		t.Run(name, func(t *testing.T) {
			setup{entry: entry}.run(t, func(r *rig) {
				both := func(tool string) (a, b *pending) {
					return r.begin(from("ann", tool, `{"ms":1000}`, 0)), r.begin(from("bob", tool, `{"ms":1000}`, 0))
				}
				a, b := both("sleep")
				r.apply("", anotherCommand)
				r.must(errors.Join(a.wait(), b.wait()))
				a, b = both("sleep")
				r.must(errors.Join(a.wait(), b.wait()))
				equal(r, "as many new as old", strings.Count(r.commands(), "another"), strings.Count(r.commands(), "unused"))
			})
		})
	}
}

func TestToolsStayListedWhenAProfileLeavesASharedServer(t *testing.T) {
	setup{}.faulty("slow-start:start=2").run(t, func(r *rig) {
		r.apply("work", unchanged)
		tools := len(r.Tools())
		r.apply("", anotherCommand)
		equal(r, "tools", len(r.Tools()), tools)
		r.text("echo")
	})
}

func TestAProfileIsNeverServedByTheOldEntryOfAnother(t *testing.T) {
	counter := func(r *rig, profile string) string {
		res, err := r.Profile(profile).Do(r.t.Context(), request("counter", `{}`))
		r.must(err)
		return res.Text()
	}
	for _, overlap := range []config.Switch{config.No, config.Yes} {
		withPolicy(config.Policy{Overlap: overlap}).parallel().faulty("slow-start:start=2").run(t, func(r *rig) {
			equal(r, "the old process answers", r.text("counter"), "1")
			long := r.begin(from("ann", "sleep", `{"ms":20000}`, 0))
			r.apply("", anotherCommand)
			r.apply("early", anotherCommand)
			equal(r, "one that joins during the move has a new process", counter(r, "early"), "1")
			r.must(long.wait())
			time.Sleep(time.Minute)
			r.apply("early", anotherCommand)
			equal(r, "which a reload keeps", counter(r, "early"), "2")
			r.apply("late", anotherCommand)
			equal(r, "one that joins afterwards shares", r.text("counter")+counter(r, "late"), "12")
			equal(r, "started", r.commands(), "unused another another")
		})
	}
}
