package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// lines returns the lines of the page's shell blocks, and those after a prompt in others.
func (p docPage) lines() (lines []string) {
	for _, b := range p.blocks {
		pattern := `(?m)^\$ (.+)`
		if b.language == "sh" {
			pattern = `(?m)^(.+)`
		}
		lines = append(lines, submatches(pattern, strings.ReplaceAll(b.text, "\\\n", " "))...)
	}
	return lines
}

// argumentsOf returns the words that a shell line gives to a program, if it runs it.
func argumentsOf(program, line string) (args []string, found bool) {
	starts := true
	for _, word := range submatches(`((?:"[^"]*"|'[^']*'|[^\s"'])+)`, line) {
		ends := strings.ContainsAny(word[:1], "#|&;<>")
		switch {
		case found && ends, word[0] == '#':
			return args, found
		case found:
			args = append(args, strings.NewReplacer(`"`, "", "'", "").Replace(word))
		default:
			found = starts && word == program
			starts = ends || starts && strings.Contains(word, "=")
		}
	}
	return args, found
}

// ourArguments is argumentsOf for the command, installed or run from the checkout.
func ourArguments(line string) ([]string, bool) {
	return argumentsOf("hermes-mcp", strings.Replace(line, "go run ./cmd/hermes-mcp", "hermes-mcp", 1))
}

func commandTree() *cobra.Command {
	return newApp(strings.NewReader(""), io.Discard, io.Discard).rootCommand()
}

// parseCommand checks a command line and runs nothing. One that is not whole, as in
// a sentence, may lack its arguments and its last flag's value.
func parseCommand(args []string, whole bool) error {
	cmd, args, err := commandTree().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if cmd.Name() == "add" && whole { // It reads its line itself.
		var f addFlags
		own := &cobra.Command{}
		f.register(own)
		cmd.Parent().AddCommand(own)
		if err := f.parse(own, args); err != nil {
			return err
		}
		_, err := f.entry()
		return err
	}
	cmd.DisableFlagParsing = false
	err = cmd.ParseFlags(args)
	if _, cut := errors.AsType[*pflag.ValueRequiredError](err); err != nil && (whole || !cut) {
		return err
	}
	if !whole && !cmd.HasSubCommands() {
		return nil
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() && sub.Name() != "completion" {
			eachCommand(sub, visit)
		}
	}
}

func TestDocsCommandsParse(t *testing.T) {
	check := func(t *testing.T, lines []string, whole bool) {
		for _, line := range lines {
			if args, ok := ourArguments(line); ok {
				if err := parseCommand(args, whole); err != nil {
					t.Errorf("%s: %v", line, err)
				}
			}
		}
	}
	eachPage(t, func(t *testing.T, p docPage) {
		check(t, p.lines(), true)
		check(t, p.spans(), false)
	})
	eachCommand(commandTree(), func(cmd *cobra.Command) { check(t, strings.Split(cmd.Example, "\n"), true) })
	unit := strings.ReplaceAll(repositoryFile(t, "packaging/hermes-mcp@.service"), "${MAINPID}", "1")
	check(t, submatches(`(?m)^Exec\w+=/usr/local/bin/(.*)`, unit), true)
}

func TestDocsNameOnlyFlagsThatExist(t *testing.T) {
	const flagPattern = `(?:^|[ /])(--[a-z][a-z-]*)`
	// Cobra's own, and those of npx, uvx, docker and servers.
	known := []string{"--help", "--version", "--flag", "--from", "--init", "--package", "--restart", "--rm", "--spec", "--token", "--with"}
	var verbs []string
	eachCommand(commandTree(), func(cmd *cobra.Command) {
		verbs = append(verbs, cmd.Name())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	})
	eachPage(t, func(t *testing.T, p docPage) {
		for _, span := range p.spans() {
			// Flags alone, or after one of our verbs.
			if verb, _, _ := strings.Cut(span, " "); span[0] != '-' && !slices.Contains(verbs, verb) {
				continue
			}
			for _, flag := range submatches(flagPattern, span) {
				if !slices.Contains(known, flag) {
					t.Errorf("%s: there is no flag %s", span, flag)
				}
			}
		}
	})
}

func TestDocsGoCommandsNameWhatExists(t *testing.T) {
	eachPage(t, func(t *testing.T, p docPage) {
		for _, line := range append(p.lines(), p.spans()...) {
			args, _ := argumentsOf("go", line)
			var tests []string
			for _, arg := range args {
				if dir, ok := strings.CutPrefix(strings.TrimSuffix(arg, "..."), "./"); ok {
					files, _ := filepath.Glob(filepath.Join(repository, dir, "*_test.go"))
					for _, file := range files {
						tests = append(tests, submatches(`(?m)^func ((?:Test|Benchmark|Fuzz)\w+)`, repositoryFile(t, filepath.Join(dir, filepath.Base(file))))...)
					}
					if _, err := os.Stat(filepath.Join(repository, dir)); err != nil {
						t.Errorf("%s: %v", line, err)
					}
				}
			}
			for _, pattern := range submatches(`-(?:run|bench|fuzz)[ =]([^ /]+)`, strings.Join(args, " ")) {
				if pattern != "^$" && !strings.Contains(line, "...") && !slices.ContainsFunc(tests, regexp.MustCompile(pattern).MatchString) {
					t.Errorf("%s: nothing matches %s", line, pattern)
				}
			}
		}
	})
}
