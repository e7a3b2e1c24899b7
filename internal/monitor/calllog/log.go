// Package calllog writes a line of JSON for each call, and never makes one wait. The call log
// and the history both consist of such lines.
package calllog

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	// backlog records may wait for the disk. Further ones are lost, and counted.
	backlog = 4096
	// maxBatch bytes are written at once.
	maxBatch = 256 << 10
	// writeInterval lets the records of a busy caller gather. Otherwise each call would wake the
	// writer, and share the processors with a write of its own.
	writeInterval = 20 * time.Millisecond
	// closeWait is how long Close waits for a disk that has stalled.
	closeWait = 2 * time.Second
)

// Options are the settings of a Log.
type Options struct {
	// Name is what warnings call the log.
	Name string
	// Stamp is in every line.
	Stamp Stamp
	// File, if not nil, says which file a profile's lines go to. Write appends whole lines to it.
	File  func(*config.Config) string
	Write func(file string, lines []byte) error
	// Secrets are hidden, beside those in each call's config.
	Secrets []string
	// Logger hears of writes that fail.
	Logger zerolog.Logger
}

// A Log takes records from any goroutine.
type Log struct {
	opts    Options
	queue   chan *record
	lost    atomic.Int64
	stop    func()
	stopped chan struct{}
	done    chan struct{}

	// The writer's goroutine owns these. noted counts the lost records that a line has told of.
	encoder encoder
	noted   int64
	failing bool
	// file is that of config, the latest record's.
	config *config.Config
	file   string
}

// Start returns a Log that writes until it is closed.
func Start(opts Options) *Log {
	l := &Log{
		opts: opts, queue: make(chan *record, backlog), stopped: make(chan struct{}), done: make(chan struct{}),
		encoder: encoder{stamp: opts.Stamp, secrets: opts.Secrets, redactions: map[string]redaction{}},
	}
	l.stop = sync.OnceFunc(func() { close(l.stopped) })
	go l.run()
	return l
}

// Call queues the line of a call, with its arguments if they are asked for.
func (l *Log) Call(call *backend.Call, end backend.Ending, withArguments bool) {
	l.add(newRecord(call, end, withArguments))
}

// Event queues the line of something that happened to a server.
func (l *Log) Event(cfg *config.Config, ev Event) { l.add(&record{config: cfg, event: &ev}) }

func (l *Log) add(r *record) {
	select {
	case l.queue <- r:
	default:
		l.lost.Add(1)
	}
}

// Lost counts the records that were not written. A nil Log has lost none.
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
		l.opts.Logger.Warn().Msgf("the %s has stalled, and lacks its last calls", l.opts.Name)
	}
}

func (l *Log) run() {
	defer close(l.done)
	for {
		select {
		case first := <-l.queue:
			if full := l.writeBatch(first); !full {
				l.pause()
			}
		case <-l.stopped:
			if len(l.queue) == 0 {
				return
			}
		}
	}
}

func (l *Log) pause() {
	select {
	case <-time.After(writeInterval):
	case <-l.stopped:
	}
}

// writeBatch writes a record and those that wait behind it. It reports whether it had to leave some.
func (l *Log) writeBatch(first *record) (full bool) {
	lost, unwritten := l.lost.Load(), int64(1)
	first.line.LostBefore = lost - l.noted
	// A panic loses this batch, as a failed write does.
	err := task.Try(func() (err error) {
		files := batch{}
		size := l.encode(files, first)
		for ; len(l.queue) > 0 && size < maxBatch; unwritten++ {
			size += l.encode(files, <-l.queue)
		}
		full = size >= maxBatch
		for file, lines := range files {
			failed := l.opts.Write(file, lines)
			if failed == nil {
				unwritten -= int64(bytes.Count(lines, []byte("\n")))
			}
			err = errors.Join(err, failed)
		}
		return err
	})
	l.lost.Add(unwritten)
	if err == nil && first.event == nil {
		l.noted = lost
	}
	if err != nil && !l.failing {
		l.opts.Logger.Warn().Err(err).Msgf("the %s cannot be written; calls go on", l.opts.Name)
	}
	l.failing = err != nil
	return full
}

// A batch has lines by their file.
type batch map[string][]byte

// encode adds a record's line to a batch, and returns its size.
func (l *Log) encode(b batch, r *record) int {
	if l.opts.File != nil && r.config != l.config {
		l.config, l.file = r.config, l.opts.File(r.config)
	}
	before := b[l.file]
	b[l.file] = l.encoder.append(before, r)
	return len(b[l.file]) - len(before)
}
