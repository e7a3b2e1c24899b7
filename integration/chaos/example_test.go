package chaos_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
)

// A test runs a scenario, and reads the verdicts. Its TestMain calls [chaos.Main].
func Example() {
	scenario, err := chaos.Load("testdata/example.toml")
	if err != nil {
		log.Fatal(err)
	}
	report, err := chaos.Run(context.Background(), scenario, chaos.Options{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("faults:", report.Faults)
	for _, check := range report.Checks {
		if check.Name == "no double effect" || check.Verdict == chaos.Broken {
			fmt.Println(check.Name+":", check.Verdict)
		}
	}
	// Output:
	// faults: 1
	// no double effect: held
}
