package arguments

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A Scratch is the absolute path of a directory that every made-up path is in.
type Scratch string

const sampleFile, sampleDirectory = "sample.txt", "sample"

// NewScratch makes a directory in parent, or in the system's if that is empty. It has a file to read.
func NewScratch(parent string) (Scratch, error) {
	dir, err := os.MkdirTemp(parent, "hermes-mcp-scratch-")
	if err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(dir)
	err = errors.Join(err, os.Mkdir(filepath.Join(dir, sampleDirectory), 0o700),
		os.WriteFile(filepath.Join(dir, sampleFile), []byte("A sample.\nIts second line.\n"), 0o600))
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return Scratch(absolute), nil
}

func (s Scratch) prefix() string { return string(s) + string(filepath.Separator) }

var (
	madeUp = lazy.Regexp(`zq[a-z]{6}`)
	// inert matches text that can be neither a path nor a host, and means nothing to a shell.
	inert = lazy.Regexp(`^[\pL\d][\pL\d _,+-]*$`)
	// nameless is looser, for text that a pattern demands: it allows 1.2.3, 12:30 and a/b.
	nameless = lazy.Regexp(`^[\w#+-]*((:|\.|/| )[\w#+-]+){0,2}$`)
	hostlike = lazy.Regexp(`^/|\.\pL`)
)

// word returns one that is no command, host or file.
func (m *Maker) word() string {
	word := []byte("zq")
	for range 6 {
		word = append(word, byte('a'+m.random.IntN(26)))
	}
	return string(word)
}

func (m *Maker) text(s shape, st style) string {
	switch role := s.role(); {
	case role == directory && st < varied:
		return m.scratch.prefix() + sampleDirectory
	case role == file && (st < varied || m.readOnly && m.random.IntN(2) == 0):
		return m.scratch.prefix() + sampleFile
	case role != plain:
		return m.dress(s, m.word())
	}
	if formatted := m.formatted(s); formatted != "" {
		return formatted
	}
	suggestions := []string{s.GetString("default")}
	for example := range jsonrpc.Elements(s.Get("examples")) {
		text, _ := jsonrpc.String(example)
		suggestions = append(suggestions, text)
	}
	for _, text := range suggestions {
		if inert().MatchString(text) && (st < varied || m.random.IntN(4) == 0) {
			return text
		}
	}
	lo, hi := s.lengths("minLength", "maxLength")
	text := m.word()
	text = (text + strings.Repeat("a", max(lo-len(text), 0)))[:min(max(lo, len(text)), hi)]
	if pattern, err := regexp.Compile(s.GetString("pattern")); err == nil && !pattern.MatchString(text) {
		parsed, _ := syntax.Parse(pattern.String(), syntax.Perl)
		if match := m.matching(parsed, max(lo, 1)); nameless().MatchString(match) && !hostlike().MatchString(match) {
			return match
		}
	}
	return text
}

// dress makes text part of a harmless value of the shape's role.
func (m *Maker) dress(s shape, text string) string {
	switch s.role() {
	case file, directory:
		return m.scratch.prefix() + text
	case link:
		return "https://sample" + reservedDomain + "/" + text
	case host:
		return text + reservedDomain
	case email:
		return text + "@sample" + reservedDomain
	case address:
		if s.GetString("format") == "ipv6" {
			return reservedIPv6
		}
		return reservedIPv4
	case process:
		return strconv.Itoa(noProcess)
	case port:
		return "0"
	default:
		return text
	}
}

func (m *Maker) formatted(s shape) string {
	date, format := fmt.Sprintf("2024-02-%02d", 1+m.random.IntN(29)), s.GetString("format")
	switch name := spaced(s.name); {
	case format == "date-time":
		return date + "T12:30:00Z"
	case format == "time":
		return "12:30:00Z"
	case format == "duration":
		return "PT1S"
	case format == "uuid":
		return fmt.Sprintf("%08x-0000-4000-8000-000000000000", m.random.Uint32())
	case s.Has("pattern"):
		return ""
	case format == "date", mentions(name, "date"):
		return date
	case mentions(name, "timezone tz"):
		return "UTC"
	default:
		return ""
	}
}

// matching returns text that matches a pattern, with a repetition of no limit made so many times.
func (m *Maker) matching(re *syntax.Regexp, times int) string {
	var text strings.Builder
	repeat := 1
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "z"
	case syntax.OpCharClass:
		var allowed []rune
		for _, r := range "abcdefqzABCDEFQZ0123456789_-" {
			for i := 0; i < len(re.Rune); i += 2 {
				if re.Rune[i] <= r && r <= re.Rune[i+1] {
					allowed = append(allowed, r)
				}
			}
		}
		if len(allowed) == 0 {
			return string(re.Rune[:min(len(re.Rune), 1)])
		}
		return string(pick(m.random, allowed))
	case syntax.OpAlternate:
		return m.matching(pick(m.random, re.Sub), times)
	case syntax.OpQuest:
		repeat = 0
	case syntax.OpStar, syntax.OpPlus:
		repeat, times = min(times+2, 1000), -1 // What is nested comes once.
	case syntax.OpRepeat:
		repeat = re.Min
	default:
	}
	for range repeat {
		for _, sub := range re.Sub {
			text.WriteString(m.matching(sub, times))
		}
	}
	return text.String()
}
