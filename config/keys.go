package config

import "time"

// This file is the table of keys. A row gives a key's name, its type, its field and,
// after "or", its default. Reading, inheriting and filling in defaults all go by the
// row.
//
// docs/reference/config.md is generated from the rows and their comments, in Markdown.
// A comment ends with "Default: ..." only where the row cannot give that, and one that
// starts with # begins a section.

// policyKeys can be given for one server, and under mcp for all.
func policyKeys(p *Policy) []key {
	return []key{
		// # Supervision
		//
		// Each of these keys can be set in an entry for that server, and under `mcp` for all.

		// The limit of a call, queueing included. Progress renews it.
		{"timeout", duration(&p.Timeout).or(300 * time.Second)},
		// The limit of a call, or of one round of input, whatever its progress. The default rises to a longer `timeout`.
		{"max_timeout", duration(&p.MaxTimeout).or(defaultMaxTimeout)},
		// The limit of one attempt to start, shake hands and list the tools.
		{"connect_timeout", duration(&p.ConnectTimeout).or(60 * time.Second)},
		// The limit of fetching one secret, within that attempt.
		{"secret_timeout", duration(&p.SecretTimeout).or(30 * time.Second)},
		// How long a call waits for a server that is down.
		{"reconnect_wait", durationOrOff(&p.ReconnectWait).or(15 * time.Second)},
		// How long running calls get at shutdown.
		{"drain_timeout", durationOrOff(&p.DrainTimeout).or(10 * time.Second)},

		// The quiet time before a ping, at least 5s. Default: 3m if remote, else off.
		{"keepalive_interval", keepalive(&p.KeepaliveInterval)},
		// The limit of that ping.
		{"keepalive_timeout", duration(&p.KeepaliveTimeout).or(30 * time.Second)},
		// The limit of the probe after a timeout, of a list of prompts or resources, and of a client's answer about its roots.
		{"probe_timeout", duration(&p.ProbeTimeout).or(5 * time.Second)},
		// The uptime after which a connection without keepalive is proven, and its retries start afresh.
		{"proof_after", duration(&p.ProofAfter).or(180 * time.Second)},

		// `permanent` always restarts a server that ends, `transient` unless it was ready and exited with status 0, and `temporary`
		// never, even after a failed start. It then parks as `not restarted`. Stops for idleness, age or memory do not count.
		{"restart", strict(choice(&p.Restart, "permanent, transient or temporary", map[string]Restart{
			"permanent": Permanent, "transient": Transient, "temporary": Temporary,
		})).or(Permanent)},
		// The first wait after a failure. It doubles each time.
		{"backoff_initial", duration(&p.BackoffInitial).or(time.Second)},
		// The longest such wait.
		{"backoff_max", duration(&p.BackoffMax).or(60 * time.Second)},
		// The fraction by which a wait varies either way.
		{"backoff_jitter", fraction(&p.BackoffJitter).or(0.2)},
		// Retries before a server that has never connected is parked.
		{"connect_retries", countOrOff(&p.ConnectRetries).or(3)},
		// Retries between one proof and the next.
		{"reconnect_retries", countOrOff(&p.ReconnectRetries).or(5)},
		// Restarts of a proven server that happen at once.
		{"restart_burst", countOrOff(&p.RestartBurst).or(5)},
		// The time between restarts after such a burst.
		{"restart_interval", duration(&p.RestartInterval).or(time.Second)},
		// The wait before the one reconnect after credentials are refused.
		{"auth_grace", durationOrOff(&p.AuthGrace).or(time.Second)},
		// How often a parked server tries by itself. After a transient failure, a remote one tries when its cooldown ends.
		{"park_interval", durationOrOff(&p.ParkInterval).or(300 * time.Second)},
		// How long calls cannot wake a parked server. It doubles each time.
		{"cooldown_initial", scalar(&p.CooldownInitial, aDuration, aboveZero(parseDuration)).or(30 * time.Second)}, // Only code can turn it off.
		// The longest such cooldown.
		{"cooldown_max", duration(&p.CooldownMax).or(600 * time.Second)},

		// Failed calls in a row that open a breaker.
		{"breaker.threshold", countOrOff(&p.BreakerThreshold).or(3)},
		// How long an open breaker refuses calls.
		{"breaker.cooldown", duration(&p.BreakerCooldown).or(60 * time.Second)},
		// `tool` gives each tool a breaker, and opens the server's when three tools fail in a row. `server` has only the server's.
		{"breaker.scope", choice(&p.BreakerScope, "tool or server", map[string]BreakerScope{"tool": BreakerPerTool, "server": BreakerPerServer}).or(BreakerPerTool)},
		// Count a tool's own errors as failures. Default: true, but false in a gateway.
		{"breaker.count_tool_errors", toggle(&p.CountToolErrors)},

		// Stop a local server that is unused for so long. Its tools stay listed.
		{"idle_timeout_seconds", durationOrOff(&p.IdleTimeout).or(Off)},
		// Replace a local server of this age, between calls.
		{"max_lifetime_seconds", durationOrOff(&p.MaxLifetime).or(Off)},
		// Another name for `idle_timeout_seconds`, which wins.
		{"lifecycle.idle_timeout_seconds", alias(durationOrOff(&p.IdleTimeout))},
		// The same for `max_lifetime_seconds`.
		{"lifecycle.max_lifetime_seconds", alias(durationOrOff(&p.MaxLifetime))},
		// Stop an unused instance of a project or a client. Default: 30m, but not while its client is connected.
		{"instance_idle_timeout", durationOrOff(&p.InstanceIdleTimeout)},
		// A call that runs longer becomes a task, for a gateway's client that takes them.
		{"task_after", durationOrOff(&p.TaskAfter).or(Off)},
		// Replace a local server whose resident size passes this: between calls, or at once past twice as much. One that starts above
		// it parks.
		{"max_memory", sizeOrOff(&p.MaxMemory).or(Off)},
		// How long a changed local server waits for a moment between calls, before it drains.
		{"replace_wait", durationOrOff(&p.ReplaceWait).or(30 * time.Second)},
		// True starts a replacement first, and keeps the old process if that fails. False never runs both. Default: only after a slow
		// drain.
		{"overlap", toggle(&p.Overlap)},
		// The most processes or sessions of a stateless server. They start when calls wait, and stop after an idle minute.
		{"replicas", count(&p.Replicas).or(1)},
		// The least time between two lists. It doubles while nothing changes.
		{"relist_interval", duration(&p.RelistInterval).or(time.Second)},
		// The longest such time.
		{"relist_max", duration(&p.RelistMax).or(60 * time.Second)},
		// The wait between closing a child's stdin and SIGTERM.
		{"stdin_grace", durationOrOff(&p.StdinGrace).or(time.Second)},
		// The wait between SIGTERM and SIGKILL.
		{"term_grace", durationOrOff(&p.TermGrace).or(2 * time.Second)},

		// Calls at once, with `supports_parallel_tool_calls`.
		{"max_concurrent_calls", count(&p.MaxConcurrentCalls).or(64)},
		// Calls that may wait. Past that, the caller that has most is refused.
		{"max_queued_calls", countOrOff(&p.MaxQueuedCalls).or(1024)},
		// A server's instances for projects or clients. Past that, the longest idle one with no open stream gives way.
		{"max_instances", count(&p.MaxInstances).or(32)},
		// The largest message. A line that runs 256MiB past it ends the connection.
		{"max_message_bytes", size(&p.MaxMessageBytes).or(64 << 20)},
		// The deepest nesting of JSON in a message.
		{"max_depth", count(&p.MaxDepth).or(1000)},
		// The most items kept from one list.
		{"max_tools", count(&p.MaxTools).or(10_000)},
		// The most pages read of one list.
		{"max_pages", count(&p.MaxPages).or(50)},
		// How often one call may come back for input.
		{"max_input_rounds", countOrOff(&p.MaxInputRounds).or(10)},
		// The size at which a server's log is rotated.
		{"max_log_bytes", size(&p.MaxLogBytes).or(5 << 20)},

		// Keep the server's calls and restarts in the history.
		{"history", toggle(&p.History).or(Yes)},
		// Keep those calls' arguments too.
		{"history_arguments", toggle(&p.HistoryArguments).or(No)},
		// Give the server's calls spans, if any are exported. Under `run` it must be set.
		{"tracing", toggle(&p.Tracing).or(Yes)},
	}
}

// settingKeys are those of the mcp section.
func settingKeys(c *Config, p *Policy) []key {
	keys := append(policyKeys(p), []key{
		// # The gateway

		// Variables laid under every local server's `env`, and given to the background gateway.
		{"environment", reader(c.readEnvironment)},
		// Commands for every server that has none of that name.
		{secretCommandsKey, secretCommands(&c.SecretCommands)},
		// Servers that make their first attempt at once.
		{"discovery_concurrency", countOrOff(&c.Discovery.Concurrency).or(4)},
		// The longest that an attempt keeps its slot, or waits for another process.
		{"discovery_hold", duration(&c.Discovery.Hold).or(time.Second)},
		// How long after launch a list waits for servers that are starting.
		{"gateway.startup_wait", durationOrOff(&c.Gateway.StartupWait).or(8 * time.Second)},
		// End a session that is idle for so long.
		{"gateway.session_timeout", duration(&c.Gateway.SessionTimeout).or(30 * time.Minute)},
		// Drop a client that reads nothing for so long.
		{"gateway.write_timeout", duration(&c.Gateway.WriteTimeout).or(30 * time.Second)},
		// The most sessions at once.
		{"gateway.max_sessions", count(&c.Gateway.MaxSessions).or(10_000)},
		// The most tasks kept, running or ended. One client may have a quarter.
		{"gateway.max_tasks", count(&c.Gateway.MaxTasks).or(1024)},
		// How long an ended task is kept, unless its client asked for less.
		{"gateway.task_ttl", duration(&c.Gateway.TaskTTL).or(time.Hour)},
		// What may wait in memory for one client. Past it, that client's calls wait and its logs are dropped.
		{"gateway.max_client_bytes", size(&c.Gateway.MaxClientBytes).or(64 << 20)},
		// The same for all clients together.
		{"gateway.max_total_bytes", size(&c.Gateway.MaxTotalBytes).or(128 << 20)},
		// A map from names to the bearer tokens that open this profile. An empty or repeated one is dropped with a warning.
		{"gateway.tokens", reader(c.Gateway.readTokens)},
		// End the background gateway after so long with no client.
		{"gateway.idle_exit", durationOrOff(&c.Gateway.IdleExit).or(30 * time.Minute)},
		// List input schemas with each `$ref` replaced by its target.
		{"gateway.inline_refs", boolean(&c.Gateway.InlineRefs)},
		// Reload a running gateway when a file changes.
		{"auto_reload_on_config_change", negated(&c.Gateway.NoAutoReload)},
	}...)
	for i := range keys {
		keys[i].name = settingsKey + "." + keys[i].name
	}
	return keys
}

// entryKeys are those of one server.
func entryKeys(e *entry) []key {
	return append(policyKeys(&e.Policy), []key{
		// # Any server

		// False never starts the server.
		{"enabled", negated(&e.notEnabled)},
		// True does the same.
		{"disabled", boolean(&e.Disabled)},
		// The gateway is not ready until this server is.
		{"required", boolean(&e.Required)},
		// List its tools from the cache, and start it on first use.
		{"lazy", boolean(&e.Lazy)},
		// Run calls at once, and not in turn. Default: false, but true in a transparent session.
		{"supports_parallel_tool_calls", parallel(&e.Server)},
		// `untrusted`, or anything but `full`, pins the tools' definitions, and asks before a tool that is not read-only runs. Default: `full`.
		{"trust", reader(e.readTrust)},
		// Who shares a process: `all` profiles with the same entry, one `profile`, one `project` directory or one `client`. Default:
		// `all`, or `project` with a relative path.
		{"share", reader(e.readShare)},
		// Servers that must be ready before each start of this one, and that stop after it. Their later restarts leave it running. An
		// unknown name, a cycle, or one with `share: project` or `client` fails it. It is not shared between profiles.
		{"depends_on", list(&e.DependsOn)},
		// Directories in or below which the server is offered. A relative one starts at the config file. Default: any directory.
		{"projects", list(&e.Projects)},
		// In a cluster, `one` node runs a local server, or `every` node runs its own. Default: `one`.
		{"placement", strict(choice(&e.Placement, "one or every", map[string]Placement{"one": OneNode, "every": EveryNode}))},
		// Labels that a node needs to run it. Not with `placement: every`.
		{"labels", list(&e.Labels)},
		// `auto` tries `initialize`, then `server/discover`. `legacy` tries only the first, and `stateless` the second first. A
		// revision such as `2025-03-26` asks for that one. Default: `auto`.
		{"protocol", protocol(&e.Protocol)},
		// `stdio`, `http` or `sse`. Without `sse`, a URL is tried as Streamable HTTP and then as SSE.
		{"transport", transport(&e.Transport)},
		// Another name for `transport`, which wins.
		{"type", alias(transport(&e.Transport))},
		// Directories or URIs that the server is told it may use. It never confirms them, so also put a limit that matters in `args`.
		{"roots", list(&e.Roots)},
		// A map from names to the commands that print each `${secret:NAME}`.
		{secretCommandsKey, secretCommands(&e.SecretCommands)},

		// Names or case-sensitive globs of the tools to offer. An empty list offers none. Default: every tool.
		{"tools.include", list(&e.Tools.Include)},
		// Tools to leave out. It has no effect beside `tools.include`.
		{"tools.exclude", list(&e.Tools.Exclude)},
		// Offer the tools that list and read resources.
		{"tools.resources", negated(&e.Tools.NoResources)},
		// Offer the tools that list and get prompts.
		{"tools.prompts", negated(&e.Tools.NoPrompts)},

		// # Local servers

		// The program. No shell is involved.
		{"command", text(&e.Command)},
		// A list, or one text that is split at spaces outside quotes. A variable's value is never split.
		{"args", reader(e.readArgs)},
		// Variables to set, over a small safe part of our environment.
		{"env", reader(e.readEnv)},
		// A `.env` file that is laid under `env` at each start. It may be absent if `share` is `project` or `client`.
		{"env_file", text(&e.EnvFile)},
		// Names of further variables to pass on, from `.env` or our environment.
		{"pass_env", list(&e.PassEnv)},
		// The working directory.
		{"cwd", text(&e.Dir)},
		// Spare the processes that the server detaches on purpose.
		{"keep_detached", boolean(&e.KeepDetached)},
		// Ask OSV about an `npx`, `uvx` or `pipx` package before running it.
		{"malware_check", negated(&e.SkipMalwareCheck)},
		// Confine the server. Any key below does so too.
		{sandboxKey, reader(e.readSandbox)},
		// Further files and directories that it can read.
		{"sandbox.read", reader(func(v value) error { return list(&e.confine().Read)(v) })},
		// Those that it can also write.
		{"sandbox.write", reader(func(v value) error { return list(&e.confine().Write)(v) })},
		// The hosts that it can reach, or true for all.
		{"sandbox.network", reader(e.readSandboxNetwork)},

		// # Remote servers

		// An `http` or `https` URL. It wins over `command`, with a warning.
		{"url", address(&e.Server)},
		// Headers sent to the URL's origin.
		{"headers", reader(e.readHeaders)},
		// One more header, unless `headers` has it.
		{"identity_header.name", text(&e.identity.name)},
		// `profile` sends the profile's name as its value.
		{"identity_header.value_from", text(&e.identity.from)},
		// Its value otherwise.
		{"identity_header.value", text(&e.identity.value)},
		{"identity_header", reader(func(value) error { return badValue("a map with a name") })},
		// Leave out the check that the URL is not a web page.
		{"skip_preflight", boolean(&e.SkipPreflight)},
		// Refuse the SSE transport, whose server chooses where messages go.
		{"strict_redirect_headers", boolean(&e.NoSSE)},
		// False accepts any certificate. A path names a PEM bundle to trust in place of the system's. Default: true.
		{"ssl_verify", reader(e.readVerify)},
		// A PEM file with certificate and key, or `[certificate, key]` with an optional passphrase.
		{"client_cert", list(&e.cert)},
		// The key, when `client_cert` lacks it.
		{"client_key", text(&e.TLS.KeyFile)},

		// # OAuth

		// `oauth` logs in with OAuth. So does any key below, unless this is `none`.
		{"auth", choice(&e.useOAuth, "oauth or none", map[string]Switch{
			"oauth": Yes, "oauth2": Yes, "none": No, "false": No, "header": No, "bearer": No,
		})},
		{"oauth", alias(toggle(&e.useOAuth))},
		// `browser`, `device` or `client_credentials`. Default: `browser`.
		{"oauth.flow", strict(choice(&e.oauth.Flow, "browser, device or client_credentials", map[string]Flow{
			"browser": BrowserFlow, "device": DeviceFlow, "clientcredentials": ClientCredentialsFlow,
		}))},
		// A client that is registered already.
		{"oauth.client_id", text(&e.oauth.ClientID)},
		// Its secret.
		{"oauth.client_secret", exact(&e.oauth.ClientSecret)},
		// Scopes, in place of those that the server asks for.
		{"oauth.scope", wordList(&e.oauth.Scope)},
		// The name on the consent page.
		{"oauth.client_name", text(&e.oauth.ClientName).or("hermes-mcp")},
		// A client metadata document, used as the client ID where that is supported.
		{"oauth.client_metadata_url", text(&e.oauth.ClientMetadataURL)},
		// False never uses that document.
		{"oauth.cimd", negated(&e.oauth.NoMetadataDocument)},
		// The whole redirect URI. Default: `http://HOST:PORT/callback`.
		{"oauth.redirect_uri", text(&e.oauth.RedirectURI)},
		// Its host. Default: `127.0.0.1`, or else `localhost`.
		{"oauth.redirect_host", text(&e.oauth.RedirectHost)},
		// Its port. Default: the registered one, or any.
		{"oauth.redirect_port", strict(scalar(&e.oauth.RedirectPort, "a port number", parseCount))},
		// `none`, `client_secret_post` or `client_secret_basic`. Default: by the metadata.
		{"oauth.token_endpoint_auth_method", text(&e.oauth.TokenEndpointAuthMethod)},
		// Sent when registering.
		{"oauth.application_type", text(&e.oauth.ApplicationType).or("native")},
		// The `User-Agent` of token requests.
		{"oauth.user_agent", text(&e.oauth.UserAgent)},
		// How long a person has to log in.
		{"oauth.timeout", duration(&e.oauth.Timeout).or(300 * time.Second)},
		// Another issuer to accept. This key and the rest are for providers that depart from the specification.
		{"oauth.issuer", text(&e.oauth.Issuer)},
		// Where the issuer's metadata is.
		{"oauth.metadata_url", text(&e.oauth.MetadataURL)},
		// The authorization endpoint.
		{"oauth.authorization_url", text(&e.oauth.AuthorizationURL)},
		// The token endpoint.
		{"oauth.token_url", text(&e.oauth.TokenURL)},
		// The endpoint that registers clients.
		{"oauth.registration_url", text(&e.oauth.RegistrationURL)},
		// A map of further parameters for the authorization request.
		{"oauth.authorize_params", reader(e.oauth.readAuthorizeParams)},
		// What tokens are asked for. False leaves the parameter out. Default: the server's URL.
		{"oauth.resource", reader(e.oauth.readResource)},
		// Use S256 although the issuer does not list it. Default: by the provider.
		{"oauth.assume_pkce", toggle(&e.oauth.AssumePKCE)},
		// Accept metadata that describes another resource.
		{"oauth.trust_prm_resource", boolean(&e.oauth.TrustResourceMetadata)},

		// # Sampling and elicitation
		//
		// `sampling: false` and `elicitation: false` are short for their `enabled` keys.

		{"sampling", toggle(&e.Sampling.Enabled)},
		// The server may use the host's model. Default: true if trusted.
		{"sampling.enabled", toggle(&e.Sampling.Enabled)},
		// The model, in place of the server's hint.
		{"sampling.model", text(&e.Sampling.Model)},
		// The models that may be named. Default: any model.
		{"sampling.allowed_models", list(&e.Sampling.AllowedModels)},
		// The most requests in a sliding minute.
		{"sampling.max_rpm", count(&e.Sampling.MaxRPM).or(10)},
		// The limit of one request.
		{"sampling.timeout", duration(&e.Sampling.Timeout).or(30 * time.Second)},
		// The cap on a request's `maxTokens`.
		{"sampling.max_tokens_cap", count(&e.Sampling.MaxTokens).or(4096)},
		// The most tool-use replies in a row.
		{"sampling.max_tool_rounds", countOrOff(&e.Sampling.MaxToolRounds).or(5)},
		// The level at which requests are logged.
		{"sampling.log_level", choice(&e.Sampling.LogLevel, "debug, info, warning or error", map[string]string{
			"debug": "debug", "info": "info", "warn": "warning", "warning": "warning", "error": "error",
		}).or("info")},
		{"elicitation", negated(&e.Elicitation.Disabled)},
		// The server may ask the user questions.
		{"elicitation.enabled", negated(&e.Elicitation.Disabled)},
		// How long a person has to answer.
		{"elicitation.timeout", duration(&e.Elicitation.Timeout).or(300 * time.Second)},
	}...)
}

// restrictingKeys are those of an entry whose absence allows more. A misspelt one
// fails the server, since ignoring it would grant what its writer meant to deny.
func restrictingKeys() []string {
	return []string{
		"trust", "enabled", "disabled", "share", "projects", "tools", "tools.include", "tools.exclude", "sampling", "sampling.enabled",
	}
}
