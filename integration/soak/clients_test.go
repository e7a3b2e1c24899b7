//go:build linux

package soak

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// visitLength is how long a client stays. It is longer than timeout and write_timeout, so that
// a stalled one meets both.
const visitLength = 40 * time.Second

// repeat calls f from n goroutines, each with a pause between its calls, until ctx ends.
func repeat(ctx context.Context, n int, pause time.Duration, f func()) {
	var running sync.WaitGroup
	for range n {
		running.Go(func() {
			for more := true; more; more = wait.Sleep(ctx, pause) {
				f()
			}
		})
	}
	running.Wait()
}

// behave makes one call at a time, answers its questions, and checks that all it gets is its own.
func (x *target) behave(ctx context.Context, revision string) {
	x.visit(ctx, revision, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, q *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"colour": "answer to " + q.Params.Message}}, nil
		},
	}, func(c *client) {
		expect := func(want, tool, args string) {
			began := time.Now()
			text, err := c.call(ctx, tool, args)
			if err == nil && !strings.Contains(text, want) {
				err = fmt.Errorf("the result is %.200q", text)
			}
			x.record(outcome{tool: tool, span: span{began, time.Now()}, err: err}, ctx.Err() != nil)
		}
		repeat(ctx, 1, 50*time.Millisecond, func() {
			tag := rand.Text()
			args := fmt.Sprintf(`{"text":%q,"ms":20}`, tag)
			if x.canAsk() {
				expect("answer to "+tag, "ask", args)
			}
			expect(tag, "echo", args)
			expect(tag, "sleep", args)
			expect("lorem", "blob", `{"bytes":500000}`)
		})
	})
}

// flood keeps more calls open than the server and its queue have room for.
func (x *target) flood(ctx context.Context, revision string) {
	args := `{"ms":50}`
	if x.parallel {
		args = `{"ms":1000}`
	}
	x.visit(ctx, revision, nil, func(c *client) {
		repeat(ctx, 2*maxQueuedCalls, time.Second, func() {
			_, err := c.call(ctx, "sleep", args)
			x.floodCalls.Add(1)
			if err != nil && strings.Contains(err.Error(), "already waiting") {
				x.refusals.Add(1)
			}
		})
	})
}

// cancel gives up on each call as soon as the server has begun it.
func (x *target) cancel(ctx context.Context, revision string) {
	begun := make(chan struct{})
	x.visit(ctx, revision, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) {
			select {
			case begun <- struct{}{}:
			case <-ctx.Done():
			}
		},
	}, func(c *client) {
		repeat(ctx, 1, 50*time.Millisecond, func() {
			call, giveUp := context.WithCancel(ctx)
			defer giveUp()
			go func() {
				select {
				case <-begun:
					x.cancellations.Add(1)
					giveUp()
				case <-call.Done():
				}
			}()
			_, _ = c.call(call, "sleep", `{"ms":3600000}`)
		})
	})
}

// stall asks for several times its budget, and reads nothing.
func (x *target) stall(ctx context.Context, revision string) {
	x.visit(ctx, revision, nil, func(c *client) {
		c.stalled.Store(true)
		x.stalls.Add(1)
		repeat(ctx, 50, visitLength, func() { _, _ = c.call(ctx, "blob", `{"bytes":5000000}`) })
	})
}

// crash calls the tool that ends the server's process, as often as its breaker lets it.
func (x *target) crash(ctx context.Context, revision string) {
	x.visit(ctx, revision, nil, func(c *client) {
		repeat(ctx, 1, 100*time.Millisecond, func() {
			// A call that is cancelled could crash the server after it has returned.
			call, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
			defer cancel()
			began := time.Now()
			if _, err := c.call(call, "die", `{}`); crashed(err) {
				x.recordCrash(span{began, time.Now()})
			}
		})
	})
}

func crashed(err error) bool {
	return err != nil && strings.Contains(err.Error(), "outcome unknown") && strings.Contains(err.Error(), "exit status")
}

// ignoreQuestions keeps several calls open that ask, and answers none. A legacy one gives up a
// call after a second. A modern one has no way to, and leaves it to the entry's timeout.
func (x *target) ignoreQuestions(ctx context.Context, revision string) {
	var giveUp sync.Map // by the question's text
	x.visit(ctx, revision, &mcp.ClientOptions{
		ElicitationHandler: func(question context.Context, q *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			x.ignored.Add(1)
			if cancel, ok := giveUp.Load(q.Params.Message); ok && revision == legacy {
				time.AfterFunc(time.Second, cancel.(context.CancelFunc))
			}
			select {
			case <-question.Done():
			case <-ctx.Done():
			}
			return nil, context.Canceled
		},
	}, func(c *client) {
		repeat(ctx, 8, 250*time.Millisecond, func() {
			call, cancel := context.WithCancel(ctx)
			defer cancel()
			tag := rand.Text()
			giveUp.Store(tag, cancel)
			defer giveUp.Delete(tag)
			_, _ = c.call(call, "ask", fmt.Sprintf(`{"text":%q}`, tag))
		})
	})
}
