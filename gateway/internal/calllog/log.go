// Package calllog writes a line of JSON for each call, and never makes one wait.
package calllog

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	// backlog records may wait for the disk. Further ones are lost, and counted.
	backlog = 4096
	// maxArguments and maxName bound, in bytes, what a waiting record holds.
	maxArguments = 16 << 10
	maxName      = 4 << 10
	// maxBatch bytes are written at once.
	maxBatch = 256 << 10
	// closeWait is how long Close waits for a disk that has stalled.
	closeWait = 2 * time.Second
)

// A Call is one finished call.
type Call struct {
	Began    time.Time
	Duration time.Duration
	// Config is that of the caller's profile, for its secrets. It may be nil.
	Config *config.Config

	Profile, Token, Client, ClientName string
	Method, Server, Name, Outcome      string
	Arguments                          []byte

	argumentBytes int // set in place of Arguments that are too large to keep
}

// Options are the settings of a Log.
type Options struct {
	// Arguments also logs the arguments of calls.
	Arguments bool
	// Secrets are hidden, beside those in each call's Config.
	Secrets []string
	// Logger hears of writes that fail.
	Logger zerolog.Logger
}

// A Log takes calls from any goroutine.
type Log struct {
	opts       Options
	queue      chan *Call
	lost       atomic.Int64
	stop       func()
	stopped    chan struct{}
	done       chan struct{}
	redactions redactions
}

// Start returns a Log that writes whole lines to w until it is closed.
func Start(w io.Writer, opts Options) *Log {
	l := &Log{
		opts: opts, queue: make(chan *Call, backlog), stopped: make(chan struct{}), done: make(chan struct{}),
		redactions: redactions{secrets: opts.Secrets, byProfile: map[string]redaction{}},
	}
	l.stop = sync.OnceFunc(func() { close(l.stopped) })
	go l.run(w)
	return l
}

// Record queues a call. It keeps none of the caller's bytes.
func (l *Log) Record(c Call) {
	switch {
	case !l.opts.Arguments:
		c.Arguments = nil
	case len(c.Arguments) > maxArguments:
		// A part would be neither JSON nor safe to redact.
		c.Arguments, c.argumentBytes = nil, len(c.Arguments)
	default:
		c.Arguments = bytes.Clone(c.Arguments)
	}
	for _, name := range []*string{&c.Name, &c.Server, &c.ClientName} {
		*name = strings.Clone((*name)[:min(len(*name), maxName)])
	}
	select {
	case l.queue <- &c:
	default:
		l.lost.Add(1)
	}
}

// Lost counts the calls that were not written. A nil Log has lost none.
func (l *Log) Lost() int {
	if l == nil {
		return 0
	}
	return int(l.lost.Load())
}

// Close writes what is queued, and stops. It does nothing to a nil Log.
func (l *Log) Close() {
	if l == nil {
		return
	}
	l.stop()
	select {
	case <-l.done:
	case <-time.After(closeWait):
		l.opts.Logger.Warn().Msg("the call log has stalled, and lacks its last calls")
	}
}

func (l *Log) run(w io.Writer) {
	defer close(l.done)
	var (
		batch    bytes.Buffer
		reported int64 // of the calls that were lost
		failing  bool
	)
	for {
		var first *Call
		select {
		case first = <-l.queue:
		case <-l.stopped:
			if len(l.queue) == 0 {
				return
			}
			continue
		}
		batch.Reset()
		lost, n := l.lost.Load(), int64(1)
		// A panic loses this batch, as a failed write does.
		err := task.Try(func() error {
			l.encode(&batch, first, lost-reported)
			for len(l.queue) > 0 && batch.Len() < maxBatch {
				n++
				l.encode(&batch, <-l.queue, 0)
			}
			_, err := w.Write(batch.Bytes())
			return err
		})
		if err == nil {
			reported = lost
		} else {
			l.lost.Add(n)
		}
		if err != nil && !failing {
			l.opts.Logger.Warn().Err(err).Msg("the call log cannot be written; calls go on")
		}
		failing = err != nil
	}
}
