package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(word string) error {
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("choose from %s", strings.Join(c.allowed, ", "))
	}
	c.value = word
	return nil
}

// completeChoices lets the shell complete the words of a command's choice flags.
func completeChoices(cmd *cobra.Command) {
	visit := func(flag *pflag.Flag) {
		if c, ok := flag.Value.(*choice); ok {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	cmd.Flags().VisitAll(visit)
	cmd.PersistentFlags().VisitAll(visit)
}

// A duration is a flag that takes seconds, as the config does, or a Go duration.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
		value, err = time.ParseDuration(text + "s")
	}
	if err != nil || value <= 0 {
		return errors.New("give a time above zero, such as 30, 1.5s or 2m")
	}
	*d = duration(value)
	return nil
}

// A moment is a flag that takes a time, or how long ago that was.
type moment time.Time

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}

func (m *moment) Set(text string) error {
	at, ok := parseMoment(text, time.Now())
	if !ok {
		return errors.New("give how long ago, such as 10m, 2h or 3d, or a time, such as 14:30, 2026-01-31 or '2026-01-31 14:30'")
	}
	*m = moment(at)
	return nil
}

// parseMoment takes a time without a zone to be in that of now, and one without a date to be today.
func parseMoment(text string, now time.Time) (time.Time, bool) {
	var ago duration
	if ago.Set(text) == nil {
		return now.Add(-time.Duration(ago)), true
	}
	if days, ok := strings.CutSuffix(text, "d"); ok && ago.Set(days+"h") == nil {
		return now.Add(-24 * time.Duration(ago)), true
	}
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.DateTime + "Z07:00"} {
		for _, whole := range []string{text, now.Format(time.DateOnly) + " " + text} {
			if at, err := time.ParseInLocation(layout, whole, now.Location()); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// parseEnv reads a word of --env. A name with no value passes on our own.
func parseEnv(word string) (name, value string, given bool, err error) {
	name, value, given = strings.Cut(word, "=")
	if name == "" {
		err = errors.New("--env takes NAME=value or NAME")
	}
	return name, value, given, err
}

// parseHeader reads a word of --header.
func parseHeader(word string) (name, value string, err error) {
	i := strings.IndexAny(word, ":=")
	if i < 1 {
		return "", "", errors.New("--header takes 'Name: value'")
	}
	return strings.TrimSpace(word[:i]), strings.TrimSpace(word[i+1:]), nil
}

// jsonFlag adds --json to a command.
func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }
