package main

import (
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/diode"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// logFlags are the global flags that shape the log.
type logFlags struct {
	verbose       int
	level, format choice
	// dated is for a log that is read days later.
	dated bool
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	f.level.allowed = []string{"debug", "info", "warn", "error", "off"}
	f.format = choice{value: "text", allowed: []string{"text", "json"}}
	flags.CountVarP(&f.verbose, "verbose", "v", "log what the supervisor does to stderr; twice for more")
	flags.Var(&f.level, "log-level", "log from this `level`: debug, info, warn, error or off")
	flags.Var(&f.format, "log-format", "the log's `format`: text or json")
}

// threshold returns the least severe level to log, given the verb's own.
func (f *logFlags) threshold(usual zerolog.Level) zerolog.Level {
	switch {
	case f.level.value == "off":
		return zerolog.Disabled
	case f.level.value != "":
		level, _ := zerolog.ParseLevel(f.level.value)
		return level
	case f.verbose > 1, f.verbose == 1 && usual <= zerolog.InfoLevel:
		return zerolog.DebugLevel
	case f.verbose == 1:
		return zerolog.InfoLevel
	default:
		return usual
	}
}

// logger returns the log on stderr, at the usual level unless a flag says otherwise.
// It drops lines sooner than block. flush writes what is left, within a bound.
func (a *app) logger(usual zerolog.Level) (log zerolog.Logger, flush func()) {
	const backlog, patience = 1024, time.Second
	level := a.logs.threshold(usual)
	if level == zerolog.Disabled {
		return zerolog.Nop(), func() {}
	}
	sink := logSink{app: a}
	direct := zerolog.New(sink).With().Timestamp().Logger()
	queue := diode.NewWriter(sink, backlog, 0, func(missed int) {
		direct.Warn().Int("lines", missed).Msg("the log fell behind, and lost some")
	})
	return direct.Output(queue).Level(level), func() {
		flushed := make(chan struct{})
		go func() {
			_ = queue.Close()
			close(flushed)
		}()
		select {
		case <-flushed:
		case <-time.After(patience):
		}
	}
}

// A logSink writes zerolog's lines to stderr in the chosen format.
type logSink struct{ app *app }

func (s logSink) Write(line []byte) (int, error) {
	out := s.app.stderr
	if s.app.logs.format.value == "json" {
		return out.Write(line)
	}
	layout := time.TimeOnly
	if s.app.logs.dated {
		layout = time.DateTime
	}
	return zerolog.ConsoleWriter{Out: out, NoColor: !out.Coloured(), TimeFormat: layout, FormatPrepare: printableFields}.Write(line)
}

// printableFields disarms the message, which the console writer does not quote.
func printableFields(fields map[string]any) error {
	if text, ok := fields[zerolog.MessageFieldName].(string); ok {
		fields[zerolog.MessageFieldName] = printable.Line(text)
	}
	return nil
}
