package config

import (
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// This file is the table of keys. A row gives a key's name, its type, its field and,
// after "or", its default. Reading, inheriting and filling in defaults all go by the
// row. docs/config.md describes each.

// policyKeys can be given for one server, and under mcp for all.
func policyKeys(p *Policy) []key {
	return []key{
		{"timeout", duration(&p.Timeout).or(300 * time.Second)},
		{"max_timeout", duration(&p.MaxTimeout).or(defaultMaxTimeout)},
		{"connect_timeout", duration(&p.ConnectTimeout).or(60 * time.Second)},
		{"secret_timeout", duration(&p.SecretTimeout).or(30 * time.Second)},
		{"reconnect_wait", durationOrOff(&p.ReconnectWait).or(15 * time.Second)},
		{"drain_timeout", durationOrOff(&p.DrainTimeout).or(10 * time.Second)},

		{"keepalive_interval", keepalive(&p.KeepaliveInterval)},
		{"keepalive_timeout", duration(&p.KeepaliveTimeout).or(30 * time.Second)},
		{"probe_timeout", duration(&p.ProbeTimeout).or(5 * time.Second)},
		{"proof_after", duration(&p.ProofAfter).or(180 * time.Second)},

		{"restart", strict(choice(&p.Restart, "permanent, transient or temporary", map[string]Restart{
			"permanent": Permanent, "transient": Transient, "temporary": Temporary,
		})).or(Permanent)},
		{"backoff_initial", duration(&p.BackoffInitial).or(time.Second)},
		{"backoff_max", duration(&p.BackoffMax).or(60 * time.Second)},
		{"backoff_jitter", fraction(&p.BackoffJitter).or(0.2)},
		{"connect_retries", countOrOff(&p.ConnectRetries).or(3)},
		{"reconnect_retries", countOrOff(&p.ReconnectRetries).or(5)},
		{"restart_burst", countOrOff(&p.RestartBurst).or(5)},
		{"restart_interval", duration(&p.RestartInterval).or(time.Second)},
		{"auth_grace", durationOrOff(&p.AuthGrace).or(time.Second)},
		{"park_interval", durationOrOff(&p.ParkInterval).or(300 * time.Second)},
		// Only a Config built in code can turn this off.
		{"cooldown_initial", scalar(&p.CooldownInitial, aDuration, aboveZero(parseDuration)).or(30 * time.Second)},
		{"cooldown_max", duration(&p.CooldownMax).or(600 * time.Second)},

		{"breaker.threshold", countOrOff(&p.BreakerThreshold).or(3)},
		{"breaker.cooldown", duration(&p.BreakerCooldown).or(60 * time.Second)},
		{"breaker.scope", choice(&p.BreakerScope, "tool or server", map[string]BreakerScope{"tool": BreakerPerTool, "server": BreakerPerServer}).or(BreakerPerTool)},
		{"breaker.count_tool_errors", toggle(&p.CountToolErrors)},

		{"idle_timeout_seconds", durationOrOff(&p.IdleTimeout).or(Off)},
		{"max_lifetime_seconds", durationOrOff(&p.MaxLifetime).or(Off)},
		{"lifecycle.idle_timeout_seconds", alias(durationOrOff(&p.IdleTimeout))},
		{"lifecycle.max_lifetime_seconds", alias(durationOrOff(&p.MaxLifetime))},
		{"instance_idle_timeout", durationOrOff(&p.InstanceIdleTimeout)},
		{"task_after", durationOrOff(&p.TaskAfter).or(Off)},
		{"max_memory", sizeOrOff(&p.MaxMemory).or(Off)},
		{"replace_wait", durationOrOff(&p.ReplaceWait).or(30 * time.Second)},
		{"overlap", toggle(&p.Overlap)},
		{"replicas", count(&p.Replicas).or(1)},
		{"relist_interval", duration(&p.RelistInterval).or(time.Second)},
		{"relist_max", duration(&p.RelistMax).or(60 * time.Second)},
		{"stdin_grace", durationOrOff(&p.StdinGrace).or(time.Second)},
		{"term_grace", durationOrOff(&p.TermGrace).or(2 * time.Second)},

		{"max_concurrent_calls", count(&p.MaxConcurrentCalls).or(64)},
		{"max_queued_calls", countOrOff(&p.MaxQueuedCalls).or(1024)},
		{"max_instances", count(&p.MaxInstances).or(32)},
		{"max_message_bytes", size(&p.MaxMessageBytes).or(64 << 20)},
		{"max_depth", count(&p.MaxDepth).or(1000)},
		{"max_tools", count(&p.MaxTools).or(10_000)},
		{"max_pages", count(&p.MaxPages).or(50)},
		{"max_input_rounds", countOrOff(&p.MaxInputRounds).or(10)},
		{"max_log_bytes", size(&p.MaxLogBytes).or(5 << 20)},

		{"history", toggle(&p.History).or(Yes)},
		{"history_arguments", toggle(&p.HistoryArguments).or(No)},
		{"tracing", toggle(&p.Tracing).or(Yes)},
	}
}

// settingKeys are those of the mcp section.
func settingKeys(c *Config, p *Policy) []key {
	keys := append(policyKeys(p), []key{
		{"environment", reader(c.readEnvironment)},
		{secretCommandsKey, secretCommands(&c.SecretCommands)},
		{"discovery_concurrency", countOrOff(&c.Discovery.Concurrency).or(4)},
		{"discovery_hold", duration(&c.Discovery.Hold).or(time.Second)},
		{"gateway.startup_wait", durationOrOff(&c.Gateway.StartupWait).or(8 * time.Second)},
		{"gateway.session_timeout", duration(&c.Gateway.SessionTimeout).or(30 * time.Minute)},
		{"gateway.write_timeout", duration(&c.Gateway.WriteTimeout).or(30 * time.Second)},
		{"gateway.max_sessions", count(&c.Gateway.MaxSessions).or(10_000)},
		{"gateway.max_tasks", count(&c.Gateway.MaxTasks).or(1024)},
		{"gateway.task_ttl", duration(&c.Gateway.TaskTTL).or(time.Hour)},
		{"gateway.max_client_bytes", size(&c.Gateway.MaxClientBytes).or(64 << 20)},
		{"gateway.max_total_bytes", size(&c.Gateway.MaxTotalBytes).or(128 << 20)},
		{"gateway.tokens", reader(c.Gateway.readTokens)},
		{"gateway.idle_exit", durationOrOff(&c.Gateway.IdleExit).or(30 * time.Minute)},
		{"gateway.inline_refs", boolean(&c.Gateway.InlineRefs)},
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
		{"enabled", negated(&e.notEnabled)},
		{"disabled", boolean(&e.Disabled)},
		{"required", boolean(&e.Required)},
		{"lazy", boolean(&e.Lazy)},
		{"supports_parallel_tool_calls", parallel(&e.Server)},
		{"trust", reader(e.readTrust)},
		{"share", reader(e.readShare)},
		{"depends_on", list(&e.DependsOn)},
		{"projects", list(&e.Projects)},
		{"placement", strict(choice(&e.Placement, "one or every", map[string]Placement{"one": OneNode, "every": EveryNode}))},
		{"labels", list(&e.Labels)},
		{"protocol", protocol(&e.Protocol)},
		{"transport", transport(&e.Transport)},
		{"type", alias(transport(&e.Transport))},
		{"roots", list(&e.Roots)},
		{secretCommandsKey, secretCommands(&e.SecretCommands)},

		{"tools.include", list(&e.Tools.Include)},
		{"tools.exclude", list(&e.Tools.Exclude)},
		{"tools.resources", negated(&e.Tools.NoResources)},
		{"tools.prompts", negated(&e.Tools.NoPrompts)},

		{"command", text(&e.Command)},
		{"args", reader(e.readArgs)},
		{"env", reader(e.readEnv)},
		{"env_file", text(&e.EnvFile)},
		{"pass_env", list(&e.PassEnv)},
		{"cwd", text(&e.Dir)},
		{"keep_detached", boolean(&e.KeepDetached)},
		{"malware_check", negated(&e.SkipMalwareCheck)},
		{sandboxKey, reader(e.readSandbox)},
		{"sandbox.read", reader(func(v value) error { return list(&e.confine().Read)(v) })},
		{"sandbox.write", reader(func(v value) error { return list(&e.confine().Write)(v) })},
		{"sandbox.network", reader(e.readSandboxNetwork)},

		{"url", address(&e.Server)},
		{"headers", reader(e.readHeaders)},
		{"identity_header.name", text(&e.identity.name)},
		{"identity_header.value_from", text(&e.identity.from)},
		{"identity_header.value", text(&e.identity.value)},
		{"identity_header", reader(func(value) error { return badValue("a map with a name") })},
		{"skip_preflight", boolean(&e.SkipPreflight)},
		{"strict_redirect_headers", boolean(&e.NoSSE)},
		{"ssl_verify", reader(e.readVerify)},
		{"client_cert", list(&e.cert)},
		{"client_key", text(&e.TLS.KeyFile)},

		{"auth", choice(&e.useOAuth, "oauth or none", map[string]Switch{
			"oauth": Yes, "oauth2": Yes, "none": No, "false": No, "header": No, "bearer": No,
		})},
		{"oauth", alias(toggle(&e.useOAuth))},
		{"oauth.flow", strict(choice(&e.oauth.Flow, "browser, device or client_credentials", map[string]Flow{
			"browser": BrowserFlow, "device": DeviceFlow, "clientcredentials": ClientCredentialsFlow,
		}))},
		{"oauth.client_id", text(&e.oauth.ClientID)},
		{"oauth.client_secret", exact(&e.oauth.ClientSecret)},
		{"oauth.scope", wordList(&e.oauth.Scope)},
		{"oauth.client_name", text(&e.oauth.ClientName).or("hermes-mcp")},
		{"oauth.client_metadata_url", text(&e.oauth.ClientMetadataURL)},
		{"oauth.cimd", negated(&e.oauth.NoMetadataDocument)},
		{"oauth.redirect_uri", text(&e.oauth.RedirectURI)},
		{"oauth.redirect_host", text(&e.oauth.RedirectHost)},
		{"oauth.redirect_port", strict(scalar(&e.oauth.RedirectPort, "a port number", parseCount))},
		{"oauth.token_endpoint_auth_method", text(&e.oauth.TokenEndpointAuthMethod)},
		{"oauth.application_type", text(&e.oauth.ApplicationType).or("native")},
		{"oauth.user_agent", text(&e.oauth.UserAgent)},
		{"oauth.timeout", duration(&e.oauth.Timeout).or(300 * time.Second)},
		{"oauth.issuer", text(&e.oauth.Issuer)},
		{"oauth.metadata_url", text(&e.oauth.MetadataURL)},
		{"oauth.authorization_url", text(&e.oauth.AuthorizationURL)},
		{"oauth.token_url", text(&e.oauth.TokenURL)},
		{"oauth.registration_url", text(&e.oauth.RegistrationURL)},
		{"oauth.authorize_params", reader(e.oauth.readAuthorizeParams)},
		{"oauth.resource", reader(e.oauth.readResource)},
		{"oauth.assume_pkce", toggle(&e.oauth.AssumePKCE)},
		{"oauth.trust_prm_resource", boolean(&e.oauth.TrustResourceMetadata)},

		{"sampling", toggle(&e.Sampling.Enabled)},
		{"sampling.enabled", toggle(&e.Sampling.Enabled)},
		{"sampling.model", text(&e.Sampling.Model)},
		{"sampling.allowed_models", list(&e.Sampling.AllowedModels)},
		{"sampling.max_rpm", count(&e.Sampling.MaxRPM).or(10)},
		{"sampling.timeout", duration(&e.Sampling.Timeout).or(30 * time.Second)},
		{"sampling.max_tokens_cap", count(&e.Sampling.MaxTokens).or(4096)},
		{"sampling.max_tool_rounds", countOrOff(&e.Sampling.MaxToolRounds).or(5)},
		{"sampling.log_level", choice(&e.Sampling.LogLevel, "debug, info, warning or error", map[string]string{
			"debug": "debug", "info": "info", "warn": "warning", "warning": "warning", "error": "error",
		}).or("info")},
		{"elicitation", negated(&e.Elicitation.Disabled)},
		{"elicitation.enabled", negated(&e.Elicitation.Disabled)},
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

func protocol(field *Protocol) setting[Protocol] {
	meanings := map[string]Protocol{"auto": Auto, "legacy": Legacy, "handshake": Legacy, "stateless": Stateless, "modern": Stateless}
	for _, rev := range revision.Supported() {
		meanings[strings.ReplaceAll(rev, "-", "")] = Protocol(rev).normal()
	}
	return choice(field, badValue("auto, legacy, stateless or one of "+strings.Join(revision.Supported(), ", ")), meanings)
}

func transport(field *Transport) setting[Transport] {
	return choice(field, "stdio, http or sse", map[string]Transport{
		"stdio": Stdio, "local": Stdio, "sse": SSE,
		"http": HTTP, "https": HTTP, "streamablehttp": HTTP, "streamable": HTTP, "httpstream": HTTP, "remote": HTTP,
	})
}
