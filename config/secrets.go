package config

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

const (
	// minSecret is the shortest value worth hiding. Hiding less would blank out
	// ordinary words and numbers in every message.
	minSecret = 4
	// maxSearched is how much of one value is searched for credentials. It is as
	// much as Linux passes in one argument or variable.
	maxSearched = 128 << 10
)

var (
	camelBoundary = lazy.Regexp(`([a-z0-9])([A-Z])`)
	// secretName and aboutSecret match names in snake case. The second tells
	// TOKEN_FILE and AUTH_MODE, which are about a secret, from one.
	secretName = lazy.Regexp(`(token|secret|password|passwd|passphrase|credential|apikey|accesskey|privatekey|authorization|cookie|signature)s?(_|$)` +
		`|(^|_)(keys?|pass|pwd|pat|auth|bearer|jwt|sig|webhook)(_|$)`)
	aboutSecret = lazy.Regexp(`(_(file|path|dir|url|uri|endpoint|host|port|type|mode|method|name|user|username|header|env|var|id|scopes?|provider|limit|timeout|ttl|enabled|sock)$)` +
		`|^(no|use|max|skip|disable|enable)_|_max_|^pwd$`)
	knownToken = lazy.Regexp(`\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_|npm_|ntn_|eyJ)[\w.-]{16,}`)
	plainValue = lazy.Regexp(`(?i)^(true|false|none|null|auto|debug|info|warn|warning|error|basic|bearer|oauth2?|token|enabled|disabled|required|optional|default|\d{1,5})$`)
	pathStart  = lazy.Regexp(`^(~?/|\.\.?[/\\]|[A-Za-z]:[/\\])`)
	opaque     = lazy.Regexp(`^[\w+/=-]{20,}$`)
	longRun    = lazy.Regexp(`[A-Za-z0-9]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

	urlInText  = lazy.Regexp(`[A-Za-z][\w+.-]*://[^\s"']+`)
	authScheme = lazy.Regexp(`(?i)\b(?:bearer|basic)\s+([\w.~+/=-]{8,})`)
	mysqlDSN   = lazy.Regexp(`\w:(\S+)@(?:tcp|unix)\(`)
	// assignment matches name=value, "name": "value" and --name value in running
	// text, but not the end of a path, as in the image acme/secrets:latest.
	assignment = lazy.Regexp(`(?:^|[^\w/.-])(?:-*([A-Za-z][\w.-]*)["']?\s*[=:]\s*|--([\w-]+)\s+)` +
		`(?:"([^"]*)"|'([^']*)'|(?:(?i:bearer|basic|token)\s+)?([^\s;&"'{-][^\s;&"']*))`)
)

// namesSecret reports whether a variable, header, flag or parameter of this name
// holds a credential.
func namesSecret(name string) bool {
	name = strings.ToLower(camelBoundary().ReplaceAllString(strings.TrimLeft(name, "-"), "${1}_$2"))
	name = strings.NewReplacer("-", "_", ".", "_").Replace(name)
	return secretName().MatchString(name) && !aboutSecret().MatchString(name)
}

// looksRandom reports whether value has the look of a generated key.
func looksRandom(value string) bool {
	return len(value) <= maxSearched && opaque().MatchString(value) && !pathStart().MatchString(value) && longRun().MatchString(value) &&
		strings.ContainsFunc(value, unicode.IsDigit) && strings.ContainsFunc(value, unicode.IsLetter)
}

// isPath tells a file's path from a base64 key that happens to start with a slash.
func isPath(value string) bool {
	return pathStart().MatchString(value) && !looksRandom(strings.TrimLeft(value, "/"))
}

// A secrets collects credentials.
type secrets []string

// add takes a value that is known to be a credential.
func (f *secrets) add(value string) {
	value = strings.TrimSpace(value)
	if _, isRef := parseSecretRef(value); len(value) >= minSecret && !plainValue().MatchString(value) && !isRef {
		*f = append(*f, value)
	}
}

// variable takes the value of a variable or a header, for its name or for its look.
func (f *secrets) variable(name, value string) {
	f.ifNamed(name, value)
	f.within(value)
	if looksRandom(value) {
		f.add(value)
	}
}

func (f *secrets) ifNamed(name, value string) {
	if !namesSecret(name) || isPath(value) {
		return
	}
	f.add(value)
	// A server that echoes "Token abc" may leave out the scheme.
	if words := strings.Fields(value); len(words) == 2 && strings.Contains(strings.ToLower(name), "auth") {
		f.add(words[1])
	}
}

// within finds the credentials in a script, a connection string or a JSON text.
func (f *secrets) within(text string) {
	text = text[:min(len(text), maxSearched)]
	for _, token := range knownToken().FindAllString(text, -1) {
		f.add(token)
	}
	for _, raw := range urlInText().FindAllString(text, -1) {
		f.inURL(raw)
	}
	for _, m := range authScheme().FindAllStringSubmatch(text, -1) {
		f.add(m[1])
	}
	if m := mysqlDSN().FindStringSubmatch(text); m != nil {
		f.add(m[1])
	}
	f.inAssignments(text, 2)
}

// inAssignments looks depth levels down, as in --env=TOKEN=abc.
func (f *secrets) inAssignments(text string, depth int) {
	for _, m := range assignment().FindAllStringSubmatch(text, -1) {
		value := m[3] + m[4] + m[5]
		f.ifNamed(m[1]+m[2], value)
		if depth > 0 {
			f.inAssignments(value, depth-1)
		}
	}
}

// inURL works on the text, since a URL that cannot be parsed has secrets too.
func (f *secrets) inURL(raw string) {
	_, rest, _ := strings.Cut(raw, "://")
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		f.addEscaped(password)
		if looksRandom(user) || password == "" && strings.HasPrefix(raw, "http") {
			f.addEscaped(user)
		}
	}
	for segment := range strings.SplitSeq(path, "/") {
		if looksRandom(segment) {
			f.add(segment)
		}
	}
	query, _, _ = strings.Cut(query, "#")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); namesSecret(name) || looksRandom(value) {
			f.addEscaped(value)
		}
	}
}

func (f *secrets) addEscaped(value string) {
	f.add(value)
	if plain, err := url.PathUnescape(value); err == nil {
		f.add(plain)
	}
}

// allSecrets returns s.Secrets and the credentials in its other fields, sorted.
func (s *Server) allSecrets() []string {
	found := secrets(slices.Clone(s.Secrets))
	for name, value := range s.Env {
		found.variable(name, value)
	}
	for name, value := range s.Headers {
		found.variable(name, value)
		if strings.EqualFold(name, "Cookie") {
			for cookie := range strings.SplitSeq(value, ";") {
				_, content, _ := strings.Cut(cookie, "=")
				found.add(content)
			}
		}
	}
	found.inURL(s.URL)
	found.within(s.URL)
	found.within(s.Command)
	for i, arg := range s.Args {
		found.within(arg)
		if flag, value, joined := strings.Cut(arg, "="); joined && !strings.ContainsAny(flag, " /?") {
			found.ifNamed(flag, value)
		} else if strings.HasPrefix(arg, "-") && i+1 < len(s.Args) && !strings.HasPrefix(s.Args[i+1], "-") {
			found.ifNamed(arg, s.Args[i+1])
		}
	}
	for _, words := range s.SecretCommands {
		found.within(strings.Join(words, " "))
	}
	found.add(s.TLS.KeyPassword)
	if s.OAuth != nil {
		found.add(s.OAuth.ClientSecret)
	}
	return found.distinct()
}

func (f *secrets) distinct() secrets { return slices.Compact(slices.Sorted(slices.Values(*f))) }
