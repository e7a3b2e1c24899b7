package actors_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A go-sdk server runs in the host's process, and its result is decoded into a struct.
func Example_inProcess() {
	type sum struct{ Total int }
	calc := mcp.NewServer(&mcp.Implementation{Name: "calc"}, nil)
	mcp.AddTool(calc, &mcp.Tool{Name: "add"}, func(_ context.Context, _ *mcp.CallToolRequest, in struct{ A, B int }) (*mcp.CallToolResult, sum, error) {
		return nil, sum{in.A + in.B}, nil
	})

	ctx := context.Background()
	sys, err := actors.Start(ctx, &config.Config{Servers: []config.Server{{Name: "calc", InProcess: calc}}}, actors.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer sys.Close()

	var out sum
	res, err := sys.Call(ctx, "mcp__calc__add", []byte(`{"A":2,"B":3}`))
	if err == nil {
		err = res.Decode(&out)
	}
	fmt.Println(out.Total, err)
	// Output: 5 <nil>
}

func ExampleView_WaitServer() {
	ctx := context.Background()
	cfg := &config.Config{Servers: []config.Server{
		{Name: "db", Command: "db-mcp"},
		{Name: "reports", Command: "reports-mcp", DependsOn: []string{"db"}},
		{Name: "browser", Command: "browser-mcp", Policy: config.Policy{Restart: config.Temporary}},
	}}
	sys, err := actors.Start(ctx, cfg, actors.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer sys.Close()
	fmt.Println(sys.WaitServer(ctx, "reports"))
}

// sqlStore keeps logins in a PostgreSQL table whose primary key is (profile, server, part).
type sqlStore struct{ db *sql.DB }

func (s sqlStore) Load(ctx context.Context, k messages.TokenKey) (value []byte, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT value FROM logins WHERE (profile, server, part) = ($1, $2, $3)`,
		k.Profile, k.Server, k.Part).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

func (s sqlStore) Save(ctx context.Context, k messages.TokenKey, value []byte) error {
	_, err := s.db.ExecContext(ctx, `INSERT INTO logins VALUES ($1, $2, $3, $4) ON CONFLICT (profile, server, part) DO UPDATE SET value = $4`,
		k.Profile, k.Server, k.Part, value)
	return err
}

func (s sqlStore) Delete(ctx context.Context, k messages.TokenKey) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM logins WHERE (profile, server, part) = ($1, $2, $3)`, k.Profile, k.Server, k.Part)
	return err
}

// Lock has nobody to exclude, as long as one process uses the table.
func (sqlStore) Lock(context.Context, string, string) (func(), error) { return nil, nil }

func Example_tokenStore() {
	ctx := context.Background()
	var db *sql.DB // the host's own

	sys, err := actors.Start(ctx, nil, actors.Options{TokenStore: sqlStore{db}})
	if err != nil {
		log.Fatal(err)
	}
	defer sys.Close()
}
