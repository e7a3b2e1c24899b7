//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

const usage = `usage: gauntlet faults [-run REGEXP] [-keep] SUBJECT=PROGRAM...
       gauntlet bench [-rounds N] [-json FILE] floor SUBJECT=PROGRAM...`

func main() {
	faults.Main()
	if len(os.Args) < 3 {
		quit(usage)
	}
	switch args := os.Args[2:]; os.Args[1] {
	case "faults":
		os.Exit(runFaults(args))
	case "bench":
		os.Exit(runBench(args))
	case "floor":
		quit(serveFloor(args[0], args[1:]))
	default:
		quit(usage)
	}
}

func quit(why any) {
	fmt.Fprintln(os.Stderr, why)
	os.Exit(2)
}

func runFaults(args []string) (status int) {
	flags := flag.NewFlagSet("faults", flag.ExitOnError)
	pattern := flags.String("run", "", "run only the scenarios whose names match")
	keep := flags.Bool("keep", false, "keep the files of a failed scenario")
	_ = flags.Parse(args)
	wanted, err := regexp.Compile(*pattern)
	if err != nil {
		quit(err)
	}
	for _, s := range parseSubjects(flags.Args()) {
		ran, failed := 0, []string{}
		for _, sc := range scenarios {
			if !wanted.MatchString(sc.name) {
				continue
			}
			ran++
			verdict := "ok"
			detail, passed := trial(s, *keep, sc.run)
			if !passed {
				verdict, failed = "FAIL", append(failed, sc.name)
			}
			fmt.Printf("%-4s  %-28s %s\n", verdict, sc.name, detail)
		}
		fmt.Printf("%s: %d of %d; failed: %v\n", s.name, ran-len(failed), ran, failed)
		if ran == 0 || len(failed) > 0 {
			status = 1
		}
	}
	return status
}

// runBench takes the subjects in turn, round after round, and reports medians.
func runBench(args []string) (status int) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	rounds := flags.Int("rounds", 3, "measurements of each subject")
	jsonPath := flags.String("json", "", "also write the figures to this file")
	_ = flags.Parse(args)
	if *rounds < 1 {
		quit("-rounds must be at least 1")
	}
	subjects := parseSubjects(flags.Args())

	samples := map[[2]string][]float64{}
	for range *rounds {
		for _, s := range subjects {
			got := figures{}
			parts := []func(*rig) string{measureCalls(got)}
			if s.aggregates {
				parts = append(parts, measureFleet(got))
			}
			for _, part := range parts {
				if detail, passed := trial(s, false, part); !passed {
					fmt.Fprintln(os.Stderr, s.name+":", detail)
					status = 1
				}
			}
			for metric, value := range got {
				key := [2]string{s.name, metric}
				samples[key] = append(samples[key], value)
			}
		}
	}

	medians := map[string]figures{}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, metric := range metrics {
		fmt.Fprint(table, "\t", metric)
	}
	for _, s := range subjects {
		medians[s.name] = figures{}
		fmt.Fprint(table, "\t\n", s.name)
		for _, metric := range metrics {
			values := slices.Sorted(slices.Values(samples[[2]string{s.name, metric}]))
			if len(values) == 0 {
				fmt.Fprint(table, "\t-")
				continue
			}
			medians[s.name][metric] = values[len(values)/2]
			fmt.Fprintf(table, "\t%.1f", values[len(values)/2])
		}
	}
	fmt.Fprint(table, "\t\n")
	_ = table.Flush()
	if *jsonPath != "" {
		encoded, _ := json.Marshal(medians)
		if err := os.WriteFile(*jsonPath, encoded, 0o644); err != nil {
			quit(err)
		}
	}
	return status
}
