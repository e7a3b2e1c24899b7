// Package config turns files into the servers and settings of one profile.
//
// [Load] reads Hermes's config.yaml and then mcp.toml, or the files that it is
// given, and fills in variables from the profile's .env and the environment. A
// file that cannot be parsed is an error. A smaller fault either fails one server,
// whose Err says why, or is listed in Warnings.
//
// A [Config] can be built in code as well. Either way zero values mean defaults,
// which [Config.WithDefaults] fills in.
//
// docs/reference/config.md in the repository lists every key.
package config
