package exercise

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise/arguments"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const (
	// width is the most calls that are sent at once.
	width = 6
	// A race must show in convincing of so many rounds, and no serial round between them may
	// differ. A tool that answers by chance does that less than once in a thousand runs.
	rounds, convincing, suspicious = 8, 6, 3
)

// widthFor returns how many calls of a tool there is time for, one by one and a few times over.
func widthFor(t *tool) int {
	return max(min(int(600*time.Millisecond/max(t.ordinary.took, 1)), width), 2)
}

// serially returns nil unless each call was answered.
func (r *run) serially(t *tool, all []json.RawMessage) (replies []reply) {
	for _, args := range all {
		got := r.do(t.call(args))
		if got == nil {
			return nil
		}
		replies = append(replies, got...)
	}
	return replies
}

// answer leaves out _meta, where servers put timings and ids.
func (r reply) answer() []byte {
	if r.err != nil {
		return []byte(r.err.Error())
	}
	return jsonrpc.Set(r.result, "_meta", nil)
}

func sameAnswer(a, b reply) bool { return bytes.Equal(a.answer(), b.answer()) }

// compareParallel makes the same calls one by one and all at once.
func (r *run) compareParallel(t *tool) {
	if t.ordinary.args == nil {
		return
	}
	all := []json.RawMessage{t.ordinary.args}
	for len(all) < widthFor(t) {
		all = append(all, t.maker.Varied())
	}
	if t.ordinary.took > longEnough {
		r.unchecked("the parallel answers of %s: it is too slow to compare them", t.Original)
		if t.ordinary.took < r.limit/4 {
			r.do(t.call(all...))
		}
		return
	}
	serial := r.serially(t, all)
	steady := func() bool { return serial != nil && slices.EqualFunc(serial, r.serially(t, all), sameAnswer) }
	if !steady() {
		if serial != nil && r.do(t.call(all...)) != nil && t.ReadOnly {
			r.unchecked("the parallel answers of %s: its serial ones vary", t.Original)
		}
		return
	}
	var evidence []string
	differed, crossed, turnedAway := 0, 0, true
	for round := 0; round < rounds && crossed < 2 && differed < convincing && (round < 3 || differed > 0); round++ {
		parallel := r.do(t.call(all...))
		i, isCrossed := firstDifference(all, serial, parallel)
		if parallel == nil || i >= 0 && !steady() {
			return
		}
		if i < 0 {
			continue
		}
		differed, turnedAway = differed+1, turnedAway && parallel[i].outcome != succeeded
		if isCrossed {
			crossed++
		}
		if evidence == nil || isCrossed {
			evidence = []string{
				fmt.Sprintf("alone, %s got %s", brief(all[i]), r.findings.quote(string(serial[i].answer()))),
				fmt.Sprintf("among %d calls at once it got %s", len(all), r.findings.quote(string(parallel[i].answer()))),
			}
		}
	}
	// A tool that takes no arguments may be telling how busy the server is.
	distinct := slices.ContainsFunc(all, func(args json.RawMessage) bool { return !bytes.Equal(args, all[0]) })
	const advice = "Keep what belongs to one call out of variables and files that calls share, or take a lock."
	switch {
	case crossed >= 2:
		r.found(t.finding("race", Error, nil, "answers one call with the data of another that runs beside it", evidence...).advise(advice))
	case differed >= convincing && distinct && t.ReadOnly && !turnedAway:
		r.found(t.finding("race", Error, nil, "gives other answers in parallel than one by one", evidence...).advise(advice))
	case differed >= suspicious && turnedAway:
		r.found(t.finding("race", Warning, nil, "refuses calls in parallel that it takes one by one", evidence...).advise("Queue the calls, if it can run only one at a time."))
	case differed >= convincing, differed >= suspicious && distinct:
		r.found(t.finding("race", Warning, nil, "gave other answers in parallel than one by one", evidence...).advise(advice))
	}
}

// firstDifference returns the index of an answer that differs, or -1. It prefers one that
// is crossed: it has a word that only another call was given, in place of its own.
func firstDifference(all []json.RawMessage, serial, parallel []reply) (index int, crossed bool) {
	index = -1
	for i, got := range parallel {
		if sameAnswer(got, serial[i]) {
			continue
		}
		only := func(in, notIn reply) func(json.RawMessage) bool {
			return func(args json.RawMessage) bool { return mentions(in, args) && !mentions(notIn, args) }
		}
		if got.outcome == succeeded && only(serial[i], got)(all[i]) && slices.ContainsFunc(all, only(got, serial[i])) {
			return i, true
		}
		if index < 0 {
			index = i
		}
	}
	return index, false
}

// mentions reports whether an answer has one of the words that were made up for some arguments.
func mentions(got reply, args json.RawMessage) bool {
	return slices.ContainsFunc(arguments.Words(args), func(word string) bool { return bytes.Contains(got.result, []byte(word)) })
}

// checkWrites finds writes that were acknowledged and then lost. It needs a read-only tool
// that shows all of as many writes when they are made one by one.
func (r *run) checkWrites(t *tool) {
	template := t.ordinary.args
	if !t.ordinary.ok || t.ordinary.took > longEnough || len(arguments.Words(template)) == 0 {
		return
	}
	// write returns the arguments of the writes that succeeded.
	write := func(how func([]json.RawMessage) []reply) (written []json.RawMessage) {
		all := make([]json.RawMessage, widthFor(t))
		for i := range all {
			all[i] = t.maker.Reworded(template)
		}
		for i, got := range how(all) {
			if got.outcome == succeeded {
				written = append(written, all[i])
			}
		}
		return written
	}
	oneByOne := func(all []json.RawMessage) []reply { return r.serially(t, all) }
	atOnce := func(all []json.RawMessage) []reply { return r.do(t.call(all...)) }
	// missing reports false if the reader failed, or the server was started again.
	missing := func(reader *tool, written []json.RawMessage) ([]json.RawMessage, bool) {
		got := r.do(reader.call(reader.ordinary.args))
		if got == nil || got[0].outcome != succeeded {
			return nil, false
		}
		return slices.DeleteFunc(slices.Clone(written), func(args json.RawMessage) bool { return mentions(got[0], args) }), true
	}
	showsAll := func(reader *tool, written []json.RawMessage) bool {
		absent, ok := missing(reader, written)
		return ok && len(absent) == 0 && len(written) == widthFor(t)
	}

	control := write(oneByOne)
	i := slices.IndexFunc(r.tools, func(reader *tool) bool {
		return reader.ReadOnly && reader.ordinary.ok && reader.ordinary.took < longEnough && showsAll(reader, control)
	})
	if i < 0 {
		r.unchecked("the parallel writes of %s: no read-only tool shows what it wrote", t.Original)
		return
	}
	reader := r.tools[i]
	for range 3 {
		written := write(atOnce)
		if absent, _ := missing(reader, written); len(absent) == 0 {
			continue
		}
		wait.Sleep(r.ctx, linger) // It may store them after it has answered.
		// The second control rules out a reader that shows only the first so many.
		if absent, _ := missing(reader, written); len(absent) > 0 && showsAll(reader, write(oneByOne)) {
			f := t.finding("lost-write", Error, nil, "loses writes that are made in parallel",
				fmt.Sprintf("%d calls at once succeeded, and %s then showed %d of them", len(written), reader.Original, len(written)-len(absent)),
				"one that was lost: "+brief(absent[0]), "made one by one, before and after, all were shown")
			f.repetition = Repetition{}
			r.found(f.advise("Hold a lock from reading the state until it is written back, or queue the writes."))
		}
		return
	}
}
