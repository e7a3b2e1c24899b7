//go:build linux

package main

import (
	"encoding/json"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type object = map[string]any

// A launch says how to start a gateway and where to reach it.
type launch struct {
	command, env []string
	url, token   string
}

// A subject is one gateway under test.
type subject struct {
	name       string
	program    []string
	aggregates bool // it merges several servers behind one endpoint
	configure  func(program []string, dir, addr string, servers []*server) launch
}

func (s subject) prepare(dir, addr string, servers []*server) launch {
	return s.configure(slices.Clone(s.program), dir, addr, servers)
}

var subjects = map[string]subject{
	"hermes-mcp": {aggregates: true, configure: func(program []string, dir, addr string, servers []*server) launch {
		entries := standardEntries(servers)
		for _, s := range servers {
			entries[s.name]["supports_parallel_tool_calls"] = s.parallel
			if s.timeout > 0 {
				entries[s.name]["timeout"] = s.timeout
			}
		}
		const token = "gauntlet-0123456789abcdef0123456789abcdef"
		config := writeJSON(dir, "config.yaml", object{"mcp_servers": entries})
		return launch{
			command: append(program, "serve", "--config", config, "--http", addr),
			env:     []string{"HERMES_HOME=" + filepath.Join(dir, "home"), "HERMES_MCP_TOKEN=" + token},
			url:     "http://" + addr + "/mcp",
			token:   token,
		}
	}},

	"floor": {configure: func(_ []string, _, addr string, servers []*server) launch {
		if servers[0].url != "" {
			failf("not supported: it fronts one stdio server")
		}
		self, err := os.Executable()
		check(err, "finding this program")
		return launch{command: append([]string{self, "floor", addr}, servers[0].command...), url: "http://" + addr}
	}},

	// TBXark/mcp-proxy gives each server a URL of its own; scenarios call the server named a.
	"tbxark": {configure: func(program []string, dir, addr string, servers []*server) launch {
		entries := standardEntries(servers)
		for _, s := range servers {
			if s.url != "" {
				entries[s.name]["transportType"] = "streamable-http"
			}
		}
		config := writeJSON(dir, "config.json", object{"mcpServers": entries, "mcpProxy": object{
			"baseURL": "http://" + addr, "addr": addr, "name": "p", "version": "1",
			"type": "streamable-http", "options": object{"logEnabled": false},
		}})
		return launch{command: append(program, "-config", config), url: "http://" + addr + "/a/mcp"}
	}},

	// smart-mcp-proxy/mcpproxy-go, with direct routing and its calls to the outside turned off.
	"mcpproxy": {aggregates: true, configure: func(program []string, dir, addr string, servers []*server) launch {
		entries, list := standardEntries(servers), []object{}
		for _, s := range servers {
			entry := entries[s.name]
			maps.Copy(entry, object{"name": s.name, "protocol": "stdio", "enabled": true, "quarantined": false})
			if s.url != "" {
				entry["protocol"] = "streamable-http"
			}
			list = append(list, entry)
		}
		off := object{"enabled": false}
		config := writeJSON(dir, "config.json", object{
			"listen": addr, "data_dir": filepath.Join(dir, "data"), "api_key": "local-test", "mcpServers": list,
			"routing_mode": "direct", "quarantine_enabled": false, "check_server_repo": false, "tool_response_limit": 0,
			"telemetry": off, "update_check": off, "tokenizer": off, "docker_isolation": off, "docker_recovery": off,
		})
		return launch{
			command: append(program, "serve", "--config", config, "--log-level", "warn"),
			env:     []string{"MCPPROXY_TELEMETRY=false", "MCPPROXY_DISABLE_AUTO_UPDATE=true", "HEADLESS=1", "SHELL=/bin/sh"},
			url:     "http://" + addr + "/mcp",
		}
	}},

	// gridctl/gridctl. By default it traces every call, and cuts a result at 64 KiB.
	"gridctl": {aggregates: true, configure: func(program []string, dir, addr string, servers []*server) launch {
		entries := make([]object, len(servers))
		for i, s := range servers {
			entries[i] = object{"name": s.name, "url": s.url}
			if s.url == "" {
				entries[i] = object{"name": s.name, "command": s.command}
			}
		}
		config := writeJSON(dir, "stack.yaml", object{
			"version": "1", "name": "gauntlet", "mcp-servers": entries,
			"gateway": object{"tracing": object{"enabled": false}, "maxToolResultBytes": 64 << 20},
		})
		_, port, _ := net.SplitHostPort(addr)
		program = append(program, "apply", config, "--port", port, "--foreground", "--quiet")
		return launch{command: program, env: []string{"HOME=" + dir}, url: "http://" + addr + "/mcp"}
	}},

	// 1mcp-app/agent.
	"1mcp": {aggregates: true, configure: func(program []string, dir, addr string, servers []*server) launch {
		entries := standardEntries(servers)
		for _, s := range servers {
			if entry := entries[s.name]; s.url != "" {
				entry["type"] = "http"
			} else {
				entry["restartOnExit"] = true
			}
			if s.timeout > 0 {
				entries[s.name]["requestTimeout"] = s.timeout * 1000
			}
		}
		writeJSON(dir, "mcp.json", object{"mcpServers": entries})
		host, port, _ := net.SplitHostPort(addr)
		return launch{
			command: append(program, "serve", "--config-dir", dir, "--host", host, "--port", port, "--log-level", "warn"),
			env:     []string{"DO_NOT_TRACK=1"},
			url:     "http://" + addr + "/mcp",
		}
	}},

	// The npm package mcp-proxy fronts one stdio server.
	"npm-mcp-proxy": {configure: func(program []string, _, addr string, servers []*server) launch {
		if len(servers) != 1 || servers[0].url != "" {
			failf("not supported: it fronts one stdio server")
		}
		host, port, _ := net.SplitHostPort(addr)
		program = append(program, "--host", host, "--port", port, "--server", "stream", "--")
		return launch{command: append(program, servers[0].command...), url: "http://" + addr + "/mcp"}
	}},
}

// parseSubjects reads arguments of the form NAME=PROGRAM; PROGRAM is split at spaces.
func parseSubjects(args []string) []subject {
	var chosen []subject
	for _, arg := range args {
		name, program, _ := strings.Cut(arg, "=")
		s, known := subjects[name]
		if s.name, s.program = name, strings.Fields(program); !known || (len(s.program) == 0 && name != "floor") {
			quit("want floor or NAME=PROGRAM, with NAME one of " + strings.Join(slices.Sorted(maps.Keys(subjects)), ", "))
		}
		if len(s.program) > 0 && strings.Contains(s.program[0], "/") {
			s.program[0], _ = filepath.Abs(s.program[0])
		}
		chosen = append(chosen, s)
	}
	if len(chosen) == 0 {
		quit(usage)
	}
	return chosen
}

func standardEntries(servers []*server) map[string]object {
	entries := map[string]object{}
	for _, s := range servers {
		entries[s.name] = object{"url": s.url}
		if s.url == "" {
			entries[s.name] = object{"command": s.command[0], "args": s.command[1:]}
		}
	}
	return entries
}

func writeJSON(dir, name string, value any) string {
	encoded, err := json.MarshalIndent(value, "", "  ")
	check(err, "encoding "+name)
	path := filepath.Join(dir, name)
	check(os.WriteFile(path, encoded, 0o600), "writing "+name)
	return path
}
