package config

// This file is the table of keys. docs/config.md has a row for each.

// policyKeys can be given for one server, and under mcp for all.
func policyKeys(p *Policy) []key {
	return []key{
		{"timeout", duration(&p.Timeout)},
		{"max_timeout", duration(&p.MaxTimeout)},
		{"connect_timeout", duration(&p.ConnectTimeout)},
		{"reconnect_wait", durationOrOff(&p.ReconnectWait)},
		{"drain_timeout", durationOrOff(&p.DrainTimeout)},

		{"keepalive_interval", keepalive(&p.KeepaliveInterval)},
		{"keepalive_timeout", duration(&p.KeepaliveTimeout)},
		{"probe_timeout", duration(&p.ProbeTimeout)},
		{"proof_after", duration(&p.ProofAfter)},

		{"backoff_initial", duration(&p.BackoffInitial)},
		{"backoff_max", duration(&p.BackoffMax)},
		{"backoff_jitter", fraction(&p.BackoffJitter)},
		{"connect_retries", countOrOff(&p.ConnectRetries)},
		{"reconnect_retries", countOrOff(&p.ReconnectRetries)},
		{"restart_burst", countOrOff(&p.RestartBurst)},
		{"restart_interval", duration(&p.RestartInterval)},
		{"auth_grace", durationOrOff(&p.AuthGrace)},
		{"park_interval", durationOrOff(&p.ParkInterval)},
		{"cooldown_initial", duration(&p.CooldownInitial)},
		{"cooldown_max", duration(&p.CooldownMax)},

		{"breaker.threshold", countOrOff(&p.BreakerThreshold)},
		{"breaker.cooldown", duration(&p.BreakerCooldown)},
		{"breaker.count_tool_errors", toggle(&p.CountToolErrors)},

		{"idle_timeout_seconds", durationOrOff(&p.IdleTimeout)},
		{"max_lifetime_seconds", durationOrOff(&p.MaxLifetime)},
		{"lifecycle.idle_timeout_seconds", fallback(&p.IdleTimeout, durationOrOff)},
		{"lifecycle.max_lifetime_seconds", fallback(&p.MaxLifetime, durationOrOff)},
		{"instance_idle_timeout", durationOrOff(&p.InstanceIdleTimeout)},
		{"relist_interval", duration(&p.RelistInterval)},
		{"relist_max", duration(&p.RelistMax)},
		{"stdin_grace", durationOrOff(&p.StdinGrace)},
		{"term_grace", durationOrOff(&p.TermGrace)},

		{"max_concurrent_calls", count(&p.MaxConcurrentCalls)},
		{"max_queued_calls", countOrOff(&p.MaxQueuedCalls)},
		{"max_instances", count(&p.MaxInstances)},
		{"max_message_bytes", size(&p.MaxMessageBytes)},
		{"max_depth", count(&p.MaxDepth)},
		{"max_tools", count(&p.MaxTools)},
		{"max_pages", count(&p.MaxPages)},
		{"max_input_rounds", countOrOff(&p.MaxInputRounds)},
		{"max_log_bytes", size(&p.MaxLogBytes)},
	}
}

// settingKeys are those of the mcp section.
func settingKeys(c *Config, p *Policy) []key {
	keys := append(policyKeys(p), []key{
		{"environment", c.readEnvironment},
		{"discovery_concurrency", countOrOff(&c.Discovery.Concurrency)},
		{"discovery_hold", duration(&c.Discovery.Hold)},
		{"gateway.startup_wait", durationOrOff(&c.Gateway.StartupWait)},
		{"gateway.session_timeout", duration(&c.Gateway.SessionTimeout)},
		{"gateway.write_timeout", duration(&c.Gateway.WriteTimeout)},
		{"gateway.max_sessions", count(&c.Gateway.MaxSessions)},
		{"gateway.tokens", c.Gateway.readTokens},
		{"gateway.idle_exit", durationOrOff(&c.Gateway.IdleExit)},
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
		{"supports_parallel_tool_calls", boolean(&e.Parallel)},
		{"trust", e.readTrust},
		{"share", e.readShare},
		{"projects", list(&e.Projects)},
		{"placement", strict(choice(&e.Placement, "one or every", map[string]Placement{"one": OneNode, "every": EveryNode}))},
		{"labels", list(&e.Labels)},
		{"protocol", choice(&e.Protocol, "auto, legacy or stateless", map[string]Protocol{
			"auto": Auto, "legacy": Legacy, "handshake": Legacy,
			"stateless": Stateless, "modern": Stateless, "20260728": Stateless,
		})},
		{"transport", transport(&e.Transport)},
		{"type", fallback(&e.Transport, transport)},
		{"roots", list(&e.Roots)},

		{"tools.include", list(&e.Tools.Include)},
		{"tools.exclude", list(&e.Tools.Exclude)},
		{"tools.resources", negated(&e.Tools.NoResources)},
		{"tools.prompts", negated(&e.Tools.NoPrompts)},

		{"command", text(&e.Command)},
		{"args", e.readArgs},
		{"env", e.readEnv},
		{"env_file", text(&e.EnvFile)},
		{"pass_env", list(&e.PassEnv)},
		{"cwd", text(&e.Dir)},
		{"keep_detached", boolean(&e.KeepDetached)},
		{"malware_check", negated(&e.SkipMalwareCheck)},

		{"url", text(&e.URL)},
		{"headers", e.readHeaders},
		{"identity_header.name", text(&e.identity.name)},
		{"identity_header.value_from", text(&e.identity.from)},
		{"identity_header.value", text(&e.identity.value)},
		{"identity_header", func(value) error { return wanted("a map with a name") }},
		{"skip_preflight", boolean(&e.SkipPreflight)},
		{"strict_redirect_headers", boolean(&e.NoSSE)},
		{"ssl_verify", e.readVerify},
		{"client_cert", list(&e.cert)},
		{"client_key", text(&e.TLS.KeyFile)},

		{"auth", choice(&e.useOAuth, "oauth or none", map[string]Switch{
			"oauth": Yes, "oauth2": Yes, "none": No, "false": No, "header": No, "bearer": No,
		})},
		{"oauth", fallback(&e.useOAuth, toggle)},
		{"oauth.flow", strict(choice(&e.oauth.Flow, "browser, device or client_credentials", map[string]Flow{
			"browser": BrowserFlow, "device": DeviceFlow, "clientcredentials": ClientCredentialsFlow,
		}))},
		{"oauth.client_id", text(&e.oauth.ClientID)},
		{"oauth.client_secret", exact(&e.oauth.ClientSecret)},
		{"oauth.scope", spaced(&e.oauth.Scope)},
		{"oauth.client_name", text(&e.oauth.ClientName)},
		{"oauth.client_metadata_url", text(&e.oauth.ClientMetadataURL)},
		{"oauth.cimd", negated(&e.oauth.NoMetadataDocument)},
		{"oauth.redirect_uri", text(&e.oauth.RedirectURI)},
		{"oauth.redirect_host", text(&e.oauth.RedirectHost)},
		{"oauth.redirect_port", strict(scalar(&e.oauth.RedirectPort, "a port number", parseCount))},
		{"oauth.token_endpoint_auth_method", text(&e.oauth.TokenEndpointAuthMethod)},
		{"oauth.application_type", text(&e.oauth.ApplicationType)},
		{"oauth.user_agent", text(&e.oauth.UserAgent)},
		{"oauth.timeout", duration(&e.oauth.Timeout)},

		{"sampling", toggle(&e.Sampling.Enabled)},
		{"sampling.enabled", toggle(&e.Sampling.Enabled)},
		{"sampling.model", text(&e.Sampling.Model)},
		{"sampling.allowed_models", list(&e.Sampling.AllowedModels)},
		{"sampling.max_rpm", count(&e.Sampling.MaxRPM)},
		{"sampling.timeout", duration(&e.Sampling.Timeout)},
		{"sampling.max_tokens_cap", count(&e.Sampling.MaxTokens)},
		{"sampling.max_tool_rounds", countOrOff(&e.Sampling.MaxToolRounds)},
		{"sampling.log_level", choice(&e.Sampling.LogLevel, "debug, info, warning or error", map[string]string{
			"debug": "debug", "info": "info", "warn": "warning", "warning": "warning", "error": "error",
		})},
		{"elicitation", negated(&e.Elicitation.Disabled)},
		{"elicitation.enabled", negated(&e.Elicitation.Disabled)},
		{"elicitation.timeout", duration(&e.Elicitation.Timeout)},
	}...)
}

// restrictingKeys are those of an entry whose absence allows more. A misspelt one
// costs the server, since ignoring it would grant what its writer meant to deny.
func restrictingKeys() []string {
	return []string{
		"trust", "enabled", "disabled", "share", "projects", "tools", "tools.include", "tools.exclude", "sampling", "sampling.enabled",
	}
}

func transport(field *Transport) reader {
	return choice(field, "stdio, http or sse", map[string]Transport{
		"stdio": Stdio, "local": Stdio, "sse": SSE,
		"http": HTTP, "https": HTTP, "streamablehttp": HTTP, "streamable": HTTP, "httpstream": HTTP, "remote": HTTP,
	})
}
