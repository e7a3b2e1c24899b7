package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

const (
	aBoolean  badValue = "true or false"
	aDuration badValue = `a time above 0, in seconds or like "30s" or "1h30m"`
	aWait     badValue = `a time in seconds or like "30s" or "1h30m", or 0 for none`
	aCount    badValue = "a whole number above 0"
	aNumber   badValue = "a whole number, or 0 for none"
	aSize     badValue = `a size above 0, in bytes or like "64MiB"`
	aFraction badValue = "a number from 0 to 1"
)

// scalar makes a setting that keeps its default when parse refuses a value.
func scalar[T comparable](field *T, want badValue, parse func(string) (T, bool)) setting[T] {
	return newSetting(field, func(v value) error {
		word, err := v.word()
		if err != nil {
			return err
		}
		parsed, ok := parse(word)
		if !ok {
			return want
		}
		*field = parsed
		return nil
	})
}

// positive makes a setting that cannot be turned off, so in code Off means the default.
func positive[T number](field *T, want badValue, parse func(string) (T, bool)) setting[T] {
	s := scalar(field, want, aboveZero(parse))
	s.isSet = func(n T) bool { return n > 0 }
	return s
}

func boolean(field *bool) setting[bool] { return scalar(field, aBoolean, parseBool) }

func negated(field *bool) setting[bool] {
	return scalar(field, aBoolean, func(s string) (bool, bool) {
		on, ok := parseBool(s)
		return !on, ok
	})
}

func toggle(field *Switch) setting[Switch] {
	return scalar(field, aBoolean, func(s string) (Switch, bool) {
		on, ok := parseBool(s)
		return switchOf(on), ok
	})
}

func duration(field *time.Duration) setting[time.Duration] {
	return positive(field, aDuration, parseDuration)
}

func durationOrOff(field *time.Duration) setting[time.Duration] {
	return scalar(field, aWait, orOff(parseDuration))
}

func count(field *int) setting[int]      { return positive(field, aCount, parseCount) }
func countOrOff(field *int) setting[int] { return scalar(field, aNumber, orOff(parseCount)) }
func sizeOrOff(field *int) setting[int]  { return scalar(field, aSize, orOff(parseSize)) }
func size(field *int) setting[int]       { return positive(field, aSize, parseSize) }

func fraction(field *float64) setting[float64] {
	return scalar(field, aFraction, orOff(func(s string) (float64, bool) {
		f, ok := parseNumber(s)
		return f, ok && f >= 0 && f <= 1
	}))
}

type number interface{ int | float64 | time.Duration }

func aboveZero[T number](parse func(string) (T, bool)) func(string) (T, bool) {
	return func(s string) (T, bool) {
		n, ok := parse(s)
		return n, ok && n > 0
	}
}

// orOff turns 0, less, and the words for none into Off, since a zero field would
// mean the default.
func orOff[T number](parse func(string) (T, bool)) func(string) (T, bool) {
	return func(s string) (T, bool) {
		n, ok := parse(s)
		if ok && n <= 0 || slices.Contains([]string{"off", "false", "no", "none", "never"}, s) {
			return Off, true
		}
		return n, ok
	}
}

// choice reads one of the words in meanings, whose case, - and _ do not matter.
func choice[T comparable](field *T, want badValue, meanings map[string]T) setting[T] {
	return scalar(field, want, func(s string) (T, bool) {
		meaning, ok := meanings[strings.NewReplacer("-", "", "_", "", " ", "").Replace(s)]
		return meaning, ok
	})
}

// strict makes a bad value fail the server, for a key whose default could be unsafe.
func strict[T comparable](s setting[T]) setting[T] {
	read := s.reader
	s.reader = func(v value) error {
		err := read(v)
		if want, ok := errors.AsType[badValue](err); ok {
			return errors.New(want.Error())
		}
		return err
	}
	return s
}

// alias reads another spelling of a key. The key itself wins, in either order.
func alias[T comparable](s setting[T]) reader {
	return func(v value) error {
		if s.isSet(*s.at) {
			return nil
		}
		return s.read(v)
	}
}

// exact reads a text in which spaces count, such as a password.
func exact(field *string) setting[string] {
	return newSetting(field, func(v value) (err error) {
		*field, err = v.text()
		return err
	})
}

func text(field *string) setting[string] {
	return newSetting(field, func(v value) error {
		s, err := v.text()
		*field = strings.TrimSpace(s)
		return err
	})
}

// address is the field of url. An entry stays a remote one when that cannot be read.
func address(s *Server) setting[string] {
	return newSetting(&s.URL, func(v value) error {
		err := text(&s.URL).read(v)
		s.badURL = err != nil
		return err
	})
}

func protocol(field *Protocol) setting[Protocol] {
	meanings := map[string]Protocol{"auto": Auto, "legacy": Legacy, "handshake": Legacy, "stateless": Stateless, "modern": Stateless}
	for _, rev := range revision.Supported() {
		meanings[strings.ReplaceAll(rev, "-", "")] = Protocol(rev).normal()
	}
	return choice(field, badValue("auto, legacy, stateless or one of "+strings.Join(revision.Supported(), ", ")), meanings)
}

func transport(field *Transport) setting[Transport] {
	return choice(field, "stdio, http or sse", map[string]Transport{
		"stdio": Stdio, "local": Stdio, "sse": SSE,
		"http": HTTP, "https": HTTP, "streamablehttp": HTTP, "streamable": HTTP, "httpstream": HTTP, "remote": HTTP,
	})
}

func list(field *[]string) reader {
	return func(v value) (err error) {
		*field, err = v.list()
		return err
	}
}

// wordList reads a text whose words may be given as a list.
func wordList(field *string) reader {
	return func(v value) error {
		words, err := v.list()
		*field = strings.TrimSpace(strings.Join(words, " "))
		return err
	}
}

func parseBool(s string) (on, ok bool) {
	s = strings.ToLower(strings.TrimSpace(s))
	switch s {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	default:
		n, ok := parseNumber(s)
		return n != 0, ok
	}
}

// parseNumber takes decimals, with _ between digits, and 0x, 0o and 0b. A leading
// zero does not mean octal.
func parseNumber(s string) (float64, bool) {
	if f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64); err == nil {
		return f, !math.IsNaN(f) && !math.IsInf(f, 0)
	}
	n, err := strconv.ParseInt(s, 0, 64)
	return float64(n), err == nil
}

func parseCount(s string) (int, bool) {
	f, ok := parseNumber(s)
	if !ok || f != math.Trunc(f) || math.Abs(f) > math.MaxInt32 {
		return 0, false
	}
	return int(f), true
}

// maxDuration is as good as for ever, and can still be doubled or added to a time.
const maxDuration = 50 * 365 * 24 * time.Hour

func parseDuration(s string) (time.Duration, bool) {
	if seconds, ok := parseNumber(s); ok {
		seconds = max(min(seconds, maxDuration.Seconds()), -1)
		return time.Duration(math.Round(seconds * float64(time.Second))), true
	}
	d, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	return min(d, maxDuration), err == nil
}

var sizeWithUnit = lazy.Regexp(`^([\d._]+) *([kmg]?)(i?b|i)?$`)

func parseSize(s string) (int, bool) {
	s = strings.ToLower(strings.TrimSpace(s))
	scale := 1.0
	if m := sizeWithUnit().FindStringSubmatch(s); m != nil {
		base := 1024.0
		if m[3] == "b" {
			base = 1000
		}
		s = m[1]
		if m[2] != "" {
			scale = math.Pow(base, float64(strings.Index(" kmg", m[2])))
		}
	}
	n, ok := parseNumber(s)
	n *= scale
	if !ok || n < 1 && n != 0 || n > math.MaxInt/2 {
		return 0, false
	}
	return int(n), true
}

func formatSize(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
