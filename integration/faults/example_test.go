package faults_test

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// A client that retries blindly runs a tool twice, and the ledger shows it.
func Example() {
	server, err := faults.New(faults.Script{Faults: faults.MustParse("crash-during:tool=effect,times=1")})
	if err != nil {
		panic(err)
	}
	defer server.Close()

	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "example", Version: "1"}, nil)
	for attempt := 1; attempt <= 2; attempt++ {
		stream := server.Dial()
		session, err := client.Connect(ctx, &mcp.IOTransport{Reader: stream, Writer: stream}, nil)
		if err != nil {
			panic(err)
		}
		_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "effect"})
		fmt.Println("attempt", attempt, "succeeded:", err == nil)
		session.Close()
	}
	fmt.Println("effects:", server.Ledger().Count(faults.Effect))
	// Output:
	// attempt 1 succeeded: false
	// attempt 2 succeeded: true
	// effects: 2
}

func ExampleParse() {
	f, err := faults.Parse("latency:delay=200ms,tool=search,p=0.1")
	fmt.Println(f.Kind, f.Tool, f.Delay, f.Probability, err)
	_, err = faults.Parse("latency:delay=200")
	fmt.Println(err)
	// Output:
	// latency search 200ms 0.1 <nil>
	// fault "latency:delay=200": delay is "200"; want a duration such as 200ms or 3s
}
