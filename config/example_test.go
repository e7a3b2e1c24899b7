package config_test

import (
	"fmt"
	"log"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func ExampleLoad() {
	cfg, err := config.Load(config.Home("testdata/home"))
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range cfg.WithDefaults().Servers {
		fmt.Println(s.Name, s.Kind(), s.Policy.Timeout, s.Err)
	}
	for _, w := range cfg.Warnings {
		fmt.Printf("%s, line %d: %s\n", w.Server, w.Line, w.Text)
	}
	// Output:
	// notes stdio 2m0s <nil>
	// wiki http 30s <nil>
	// draft stdio 2m0s the entry needs a command or a url
	// draft, line 6: unknown key "comand" is ignored; did you mean "command"?
}

func ExampleConfig_Resolve() {
	cfg := &config.Config{Policy: config.Policy{Timeout: time.Minute}}
	s := cfg.Resolve(config.Server{
		Name:    "db",
		Command: "db-mcp",
		Args:    []string{"postgres://app:hunter2@db.example/shop"},
	})
	fmt.Println(s.Err, s.Policy.Timeout, s.Policy.ConnectRetries, s.Secrets)
	// Output: <nil> 1m0s 3 [hunter2]
}
