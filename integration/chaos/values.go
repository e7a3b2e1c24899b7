package chaos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

const longestDuration = 30 * 24 * time.Hour

// A duration must have a unit, where TOML would read a bare number as nanoseconds.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 || parsed > longestDuration {
		return fmt.Errorf(`%q is not a duration from 0 to 720h, such as "200ms" or "3s"`, text)
	}
	*d = duration(parsed)
	return nil
}

// isOff reports whether a value is one of the ways that a config says none.
func isOff(text []byte) bool {
	word := strings.ToLower(string(text))
	n, notNumber := strconv.ParseFloat(word, 64)
	d, notDuration := time.ParseDuration(word)
	return notNumber == nil && n <= 0 || notDuration == nil && d <= 0 || slices.Contains([]string{"off", "false", "no", "none", "never"}, word)
}

// A durationOrNone is zero when it is off.
type durationOrNone duration

func (d *durationOrNone) UnmarshalText(text []byte) error {
	if isOff(text) {
		*d = 0
		return nil
	}
	return (*duration)(d).UnmarshalText(text)
}

// A timer is a time in [policy]. As in a config it may be in seconds, and must be above zero.
type timer duration

func (t *timer) UnmarshalText(text []byte) error {
	if isOff(text) {
		return fmt.Errorf("%q: this timer cannot be turned off", text)
	}
	if _, err := strconv.ParseFloat(string(text), 64); err == nil {
		text = fmt.Appendf(nil, "%ss", text)
	}
	return (*duration)(t).UnmarshalText(text)
}

// A timerOrOff and a countOrOff are [config.Off] when they are off, since zero means not given.
type (
	timerOrOff timer
	countOrOff int
)

func (t *timerOrOff) UnmarshalText(text []byte) error {
	if isOff(text) {
		*t = config.Off
		return nil
	}
	return (*timer)(t).UnmarshalText(text)
}

func (c *countOrOff) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if isOff(text) {
		n = config.Off
	} else if err != nil {
		return fmt.Errorf(`%q is neither a whole number nor "off"`, text)
	}
	*c = countOrOff(n)
	return nil
}
