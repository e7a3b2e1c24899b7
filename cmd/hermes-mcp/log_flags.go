package main

import (
	"io"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/logging"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
)

// logFlags are the global flags that shape the log.
type logFlags struct {
	verbose       int
	level, format choice
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	f.level.allowed = []string{"debug", "info", "warn", "error", "off"}
	f.format = choice{value: "text", allowed: []string{"text", "json"}}
	flags.CountVarP(&f.verbose, "verbose", "v", "log what the supervisor does to stderr; twice for more")
	flags.Var(&f.level, "log-level", "log from this `level`: debug, info, warn, error or off")
	flags.Var(&f.format, "log-format", "the log's `format`: text or json")
}

// threshold returns the least severe level to log, given the verb's default.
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

// logger returns a log on stderr, at the usual level unless a flag says otherwise.
func (a *app) logger(usual zerolog.Level) zerolog.Logger {
	return a.logTo(a.stderr, usual, time.TimeOnly)
}

func (a *app) logTo(out *terminal.Output, usual zerolog.Level, timeLayout string) zerolog.Logger {
	var w io.Writer = out
	if a.logs.format.value == "text" {
		w = logging.Text(out, timeLayout)
	}
	log, flush := logging.New(w, a.logs.threshold(usual))
	a.flushes = append(a.flushes, flush)
	return log
}
