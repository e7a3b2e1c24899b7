// Package slogbridge sends zerolog's lines to a [slog.Logger].
package slogbridge

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// Or returns a logger that writes to host, or else fallback if host is nil.
func Or(host *slog.Logger, fallback zerolog.Logger) zerolog.Logger {
	if host == nil {
		return fallback
	}
	b := bridge{host.Handler()}
	return zerolog.New(b).Sample(b)
}

type bridge struct{ handler slog.Handler }

// Sample implements [zerolog.Sampler], so that a line that the handler would drop is never made.
func (b bridge) Sample(level zerolog.Level) (enabled bool) {
	_ = task.Try(func() error { // After a panic there is nowhere to report it.
		enabled = b.handler.Enabled(context.Background(), levelOf(level))
		return nil
	})
	return enabled
}

func (b bridge) Write(line []byte) (int, error) { return b.WriteLevel(zerolog.InfoLevel, line) }

// WriteLevel implements [zerolog.LevelWriter].
func (b bridge) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	if !b.Sample(level) { // A derived logger may have another sampler.
		return len(line), nil
	}
	var fields map[string]any
	if err := json.Unmarshal(line, &fields); err != nil {
		return 0, err
	}
	message, _ := fields[zerolog.MessageFieldName].(string)
	delete(fields, zerolog.MessageFieldName)
	delete(fields, zerolog.LevelFieldName)
	record := slog.NewRecord(time.Now(), levelOf(level), message, 0)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		record.AddAttrs(slog.Any(key, fields[key]))
	}
	// A panic would be logged, and so panic again. zerolog prints an error to stderr.
	return len(line), task.Try(func() error { return b.handler.Handle(context.Background(), record) })
}

func levelOf(level zerolog.Level) slog.Level {
	switch {
	case level <= zerolog.DebugLevel:
		return slog.LevelDebug
	case level == zerolog.InfoLevel:
		return slog.LevelInfo
	case level == zerolog.WarnLevel:
		return slog.LevelWarn
	default:
		return slog.LevelError
	}
}
