package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
)

const maxRegistryBytes = 64 << 20

// errRefused means that a registry will not show a package, at least without credentials.
var errRefused = errors.New("the package is not shown")

// ask reads a document from a registry.
func ask(ctx context.Context, client *http.Client, url string, read func(*json.Decoder) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fmt.Errorf("the registry's URL is not valid: %w", httpclient.WithoutURL(err))
	}
	req.Header.Set("Accept", "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8")
	req.Close = true // the next request comes only with a restart
	resp, err := client.Do(req)
	if err != nil {
		return httpclient.WithRequest(err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		err = read(json.NewDecoder(io.LimitReader(resp.Body, maxRegistryBytes)))
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		err = fmt.Errorf("HTTP %d: %w", resp.StatusCode, errRefused)
	default:
		err = fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	if err != nil {
		return fmt.Errorf("GET %s: %w", httpclient.Display(req.URL), err)
	}
	return nil
}

// askNPM reads a package's document from the registry that npm would ask.
func (c *npmConfig) askNPM(ctx context.Context, host *http.Client, name string, read func(*json.Decoder) error) error {
	return ask(ctx, httpclient.ForService(host, c.getenv, c.tls()), c.registry(name)+"/"+strings.Replace(name, "/", "%2f", 1), read)
}

// askTag reads a package's document only as far as its dist-tags, which usually
// come before megabytes of versions.
func (c *npmConfig) askTag(ctx context.Context, host *http.Client, name, tag string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, registryWait, fmt.Errorf("no answer within %v", registryWait))
	defer cancel()
	var tags map[string]string
	err := c.askNPM(ctx, host, name, func(document *json.Decoder) error {
		_, err := document.Token()
		for err == nil && tags == nil && document.More() {
			if key, _ := document.Token(); key == "dist-tags" {
				err = document.Decode(&tags)
			} else {
				err = document.Decode(new(json.RawMessage))
			}
		}
		if err == nil && tags[tag] == "" {
			err = fmt.Errorf("no %s version is named", tag)
		}
		return err
	})
	return tags[tag], err
}
