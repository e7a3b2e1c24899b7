package config

import "time"

// A Config is one profile's servers and settings. Zero values mean defaults, so
// one built in code needs only its Servers.
type Config struct {
	// Profile names the profile. Empty means "default".
	Profile string
	// Home is the profile's directory, which holds its logins and our state.
	// Load sets it. Empty means that nothing is read from or written to disk.
	Home string
	// Files are the files that Load read or looked for.
	Files []string

	// Servers are in the order in which they were written.
	Servers []Server
	// Policy holds for every server that does not set its own.
	Policy Policy
	// Environment holds defaults for the Env of every stdio server, so that PATH
	// and proxies do not depend on what started us.
	Environment map[string]string
	// SecretCommands serve each server that has none of that name itself.
	SecretCommands map[string][]string
	// Discovery and Gateway belong to the whole System; they are read from the
	// Config that it starts with.
	Discovery Discovery
	Gateway   Gateway

	// Warnings are the faults that did not stop Load.
	Warnings []Warning
}

// Discovery bounds how many servers make their first attempt at once.
type Discovery struct {
	// Concurrency is the number of slots. Zero means 4, and Off no limit.
	Concurrency int
	// Hold is the longest that an attempt keeps its slot, and the longest that
	// it waits for another process. Zero means 1s.
	Hold time.Duration
}

// Gateway holds the settings of a System that is served as one MCP server.
type Gateway struct {
	// StartupWait is how long after launch a list waits for servers that are
	// still starting. Zero means 8s.
	StartupWait time.Duration
	// SessionTimeout ends a session that is idle for so long. Zero means 30m.
	SessionTimeout time.Duration
	// WriteTimeout drops a client that reads nothing for so long. Zero means 30s.
	WriteTimeout time.Duration
	// MaxSessions is the most sessions at once. Zero means 10,000.
	MaxSessions int
	// MaxTasks is the most tasks at once, and TaskTTL how long one is kept after its end. Zero
	// means 1,024 and 1h.
	MaxTasks int
	TaskTTL  time.Duration
	// MaxClientBytes is how much may wait in memory for one client to read it, and
	// MaxTotalBytes for all of them. Zero means 64 MiB and 128 MiB.
	MaxClientBytes, MaxTotalBytes int
	// IdleExit ends the background gateway once it has had no client for so long.
	// Zero means 30m, and Off never.
	IdleExit time.Duration
	// InlineRefs lists the tools' input schemas with each $ref replaced by its target.
	InlineRefs bool
	// NoAutoReload leaves a changed file unread until a reload is asked for.
	NoAutoReload bool
	// Tokens are the bearer tokens that give access to this profile.
	Tokens []Token
}

// A Token is a named bearer token.
type Token struct {
	Name, Secret string
}

// A Warning is something in a file that was ignored or looks wrong.
type Warning struct {
	File string
	// Line is zero when unknown, and Server empty outside a server's entry.
	Line   int
	Server string
	Text   string
	// UnknownKey is the key, with dots, if the warning is that we do not know it.
	UnknownKey string
}
