package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
)

func (a *app) chaosWrapCommand() *cobra.Command {
	var (
		plan    faults.Plan
		texts   []string
		address string
		port    uint16
	)
	cmd := &cobra.Command{
		Use:   "wrap [--fault FAULT]... (-- COMMAND [ARG...] | --url URL)",
		Short: "Put faults between any client and a real server",
		Long: `Put faults between any client and a real server.

With a COMMAND, this is the server to configure in the client, and it exits as the
real one does. With --url it prints an address on loopback to use in place of URL.
At its end it says on stderr which faults fired, and which never could.

A FAULT is KIND or KIND:key=value,... Its trigger is any of method, tool, nth,
start, after, until, p and times, and most kinds read delay, count, status or text.
The kinds are:
` + faultKinds(),
		Example: `  hermes-mcp chaos wrap --fault crash-during:nth=3 -- python server.py
  hermes-mcp chaos wrap --fault latency:delay=2s,p=0.1 --fault noise -- node server.js
  hermes-mcp chaos wrap --fault expire-session:nth=5 --url http://localhost:3000/mcp`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
				return errors.New("put -- before the COMMAND")
			case (len(args) > 0) == (address != ""):
				return errors.New("give either -- COMMAND or --url")
			case address == "" && cmd.Flags().Changed("port"):
				return errors.New("--port goes with --url")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, text := range texts {
				f, err := faults.Parse(text)
				if err != nil {
					return exit.AsUsage(err)
				}
				plan.Faults = append(plan.Faults, f)
			}
			if !cmd.Flags().Changed("seed") {
				plan.Seed = rand.Uint64N(1 << 31)
			}
			a.stderr.Printf("chaos: seed %d\n", plan.Seed)
			plan.Tally = new(faults.Tally)
			defer func() {
				for _, outcome := range plan.Tally.Outcomes() {
					a.notef("chaos: %s", outcome)
				}
			}()
			if address != "" {
				return a.wrapURL(cmd.Context(), plan, address, port)
			}
			server := exec.Command(args[0], args[1:]...)
			server.Stderr = os.Stderr
			status, err := faults.Wrap(cmd.Context(), plan, server, a.stdin, a.stdout)
			if err != nil {
				return exit.AsUsage(err)
			}
			return exit.With(status)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&texts, "fault", "f", nil, "inject this `fault`; repeatable")
	flags.Uint64Var(&plan.Seed, "seed", 0, "the `number` behind every random choice; drawn if not given")
	flags.StringVar(&plan.Ledger, "ledger", "", "record calls and faults in this `file`, and count starts and times across restarts")
	flags.StringVar(&address, "url", "", "stand in front of the server at this `URL`")
	flags.Uint16Var(&port, "port", 0, "with --url, listen on this `port` of 127.0.0.1")
	return cmd
}

// faultKinds lists them, a few to a line.
func faultKinds() string {
	var text strings.Builder
	for i, kind := range faults.Kinds() {
		if i%6 == 0 {
			text.WriteString("\n ")
		}
		text.WriteString(" " + string(kind))
	}
	return text.String()
}

func (a *app) wrapURL(ctx context.Context, plan faults.Plan, address string, port uint16) error {
	target, err := url.Parse(address)
	if err != nil {
		return exit.Usagef("--url: %w", errors.Unwrap(err)) // The error quotes the URL, which may hold a secret.
	}
	proxy, err := faults.Proxy(ctx, plan, target, nil)
	if err != nil {
		return exit.AsUsage(err)
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The proxy replaces Host, so the server cannot see through DNS rebinding itself.
		if !httpclient.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "this proxy answers only to a loopback name", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	a.stdout.Printf("http://%s/\n", listener.Addr())
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
