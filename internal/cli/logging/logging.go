// Package logging makes the command's log.
package logging

import (
	"io"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/diode"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

// Text returns a writer that turns zerolog's JSON into lines for a person, with
// their times in that layout.
func Text(out *terminal.Output, layout string) io.Writer {
	return zerolog.ConsoleWriter{Out: out, NoColor: !out.Coloured(), TimeFormat: layout, FormatPrepare: func(fields map[string]any) error {
		// The console writer quotes every field but the message.
		if text, ok := fields[zerolog.MessageFieldName].(string); ok {
			fields[zerolog.MessageFieldName] = printable.Line(text)
		}
		if fields["profile"] == config.DefaultProfile {
			delete(fields, "profile") // Most people have no other.
		}
		return nil
	}}
}

// New returns a log that drops lines when w is slow, so that it never blocks.
// flush writes the lines that are queued, and gives up after a second.
func New(w io.Writer, level zerolog.Level) (log zerolog.Logger, flush func()) {
	const backlog = 1024
	if level == zerolog.Disabled {
		return zerolog.Nop(), func() {}
	}
	direct := zerolog.New(w).With().Timestamp().Logger()
	queue := diode.NewWriter(w, backlog, 0, func(missed int) {
		direct.Warn().Int("lines", missed).Msg("the log fell behind, and lost some")
	})
	return direct.Output(queue).Level(level), func() {
		flushed := make(chan struct{})
		go func() {
			_ = queue.Close()
			close(flushed)
		}()
		wait.Closed(flushed, time.Second)
	}
}
