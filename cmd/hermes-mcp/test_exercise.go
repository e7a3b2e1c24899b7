package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/service/doctor"
	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/junit"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
)

type exerciseFlags struct {
	on    bool
	opts  exercise.Options
	junit string
	// own are the flags that mean nothing without --exercise.
	own *pflag.FlagSet
}

func newExerciseFlags(cmd *cobra.Command) *exerciseFlags {
	f := &exerciseFlags{own: pflag.NewFlagSet("exercise", pflag.ContinueOnError)}
	cmd.Flags().BoolVar(&f.on, "exercise", false, "do all that --strict does, and call the read-only tools to find the server's bugs")
	f.own.StringArrayVar(&f.opts.Allow, "allow", nil, "also call the tools that match this `glob`, hundreds of times; repeatable")
	f.own.StringArrayVar(&f.opts.Only, "only", nil, "call no tools but those that match this `glob`; repeatable")
	f.own.StringArrayVar(&f.opts.Accept, "accept", nil, "do not fail for the findings whose id matches this `glob`; repeatable")
	f.own.Uint64Var(&f.opts.Seed, "seed", 0, "the `number` behind the made-up arguments; drawn if not given")
	f.own.StringVar(&f.opts.Scratch, "scratch", "", "keep made-up paths under this `directory`, in place of the temporary one")
	f.own.StringVar(&f.junit, "junit", "", "also write the findings to this `file` as JUnit XML")
	cmd.Flags().AddFlagSet(f.own)
	return f
}

func (f *exerciseFlags) check(args []string) (err error) {
	f.own.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !f.on {
			err = exit.Usagef("--%s goes with --exercise", flag.Name)
		}
	})
	if f.on && len(args) == 0 {
		return exit.Usagef("--exercise calls tools, so name the SERVER, or give a URL or -- COMMAND")
	}
	return err
}

// exercise tests the target's one server.
func (a *app) exercise(ctx context.Context, t *oneshot.Target, f *exerciseFlags, target targetWords, asJSON bool) error {
	opts := f.opts
	if !f.own.Changed("seed") {
		opts.Seed = rand.Uint64N(1 << 31)
	}
	opts.Session, opts.Repeat = a.sessionOptions(), target.repeater(opts)
	// The test may change our directory. A bad path is found out now, and an old result does not linger.
	if opts.Scratch != "" {
		if info, err := os.Stat(opts.Scratch); err != nil || !info.IsDir() {
			return exit.Usagef("--scratch: %s is not a directory", opts.Scratch)
		}
		opts.Scratch, _ = filepath.Abs(opts.Scratch) // Stat has just resolved it.
	}
	var xml *os.File
	if f.junit != "" {
		var err error
		if xml, err = os.Create(f.junit); err != nil {
			return exit.AsUsage(err)
		}
		defer xml.Close()
	}

	var check oneshot.Check
	if err := doctor.Test(ctx, t, true, opts.Session, func(c oneshot.Check) { check = c }); err != nil {
		return err
	}
	if check.Error == nil {
		if err := matchTools(check.Tools, opts); err != nil {
			return err
		}
		a.notef("Calling the tools of %s with --seed %d", check.Name, opts.Seed)
	}
	result, err := exercise.Run(ctx, t, check, opts)
	if err != nil {
		return err
	}
	if xml != nil {
		if err := junit.Write(xml, []junit.Suite{result.Suite()}); err != nil {
			return err
		}
	}
	if !asJSON {
		a.printExercise(result)
	}
	if result.Exercise != nil {
		for _, glob := range opts.Accept {
			if matches := catalog.Matcher([]string{glob}); !slices.ContainsFunc(result.Exercise.Findings, func(f exercise.Finding) bool { return matches(f.ID) }) {
				a.warnf("--accept %s matched no finding", glob)
			}
		}
	}
	return a.finish(a.checkStatus(result.Check), asJSON, []exercise.Result{result})
}

// matchTools refuses a glob that names no tool, since the run would test less than was meant.
func matchTools(tools []string, opts exercise.Options) error {
	for _, glob := range slices.Concat(opts.Allow, opts.Only) {
		if glob != "*" && !slices.ContainsFunc(tools, catalog.Matcher([]string{glob})) {
			return exit.Usagef("%s", strings.TrimSpace(fmt.Sprintf("no tool matches %q. %s", glob, strings.TrimSpace(suggest.DidYouMean(glob, tools)))))
		}
	}
	return nil
}

// targetWords are the parts of a command line that say how to reach a server, quoted for a
// shell and without secrets.
type targetWords struct {
	// server is a name or a URL, and command starts with --. One of them is empty.
	server, flags, command []string
	timeout                string
}

func (a *app) wordsOf(cmd *cobra.Command, f *targetFlags, t *oneshot.Target, args []string) (w targetWords) {
	redactor := t.Redactor(t.Servers[0])
	for _, arg := range args {
		w.server = append(w.server, advice.ShellWord(redactor.String(arg)))
	}
	if cmd.ArgsLenAtDash() >= 0 {
		w.server, w.command = nil, append([]string{"--"}, w.server...)
	}
	w.flags = slices.Concat(flagWords("--config", a.configFiles...), flagWords("--profile", a.profile), flagWords("--transport", f.transport.value))
	for _, variable := range f.env {
		if name, _, _ := strings.Cut(variable, "="); redactor.String(variable) != variable {
			variable = name
		}
		w.flags = append(w.flags, flagWords("--env", variable)...)
	}
	for _, header := range f.headers {
		name, _, _ := strings.Cut(header, ":")
		w.flags = append(w.flags, flagWords("--header", name+": ...")...)
	}
	if f.timeout > 0 {
		w.timeout = f.timeout.String()
	}
	return w
}

func flagWords(flag string, values ...string) (words []string) {
	for _, value := range values {
		if value != "" {
			words = append(words, flag, advice.ShellWord(value))
		}
	}
	return words
}

func (w targetWords) repeater(opts exercise.Options) func(exercise.Repetition) string {
	return func(r exercise.Repetition) string {
		words, timeout := slices.Concat([]string{"test", "--strict"}, w.server), w.timeout
		switch {
		case r.Strict:
		case r.Arguments != nil && !strings.HasPrefix(r.Tool, "-"):
			words = slices.Concat([]string{"call"}, w.server, []string{advice.ShellWord(r.Tool)}, flagWords("--args", string(r.Arguments)))
			if r.Timeout > 0 {
				timeout = r.Timeout.String()
			}
		default:
			allow, only := opts.Allow, opts.Only
			if r.Tool != "" {
				only = []string{r.Tool}
			}
			words = slices.Concat([]string{"test", "--exercise"}, w.server, flagWords("--seed", fmt.Sprint(opts.Seed)),
				flagWords("--allow", allow...), flagWords("--only", only...), flagWords("--scratch", opts.Scratch))
		}
		return "hermes-mcp " + strings.Join(slices.Concat(words, flagWords("--timeout", timeout), w.flags, w.command), " ")
	}
}
