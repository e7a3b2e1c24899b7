package osv

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
)

const (
	maxPages     = 50
	maxPageBytes = 64 << 20
)

type request struct {
	Package struct {
		Name      string             `json:"name"`
		Ecosystem launcher.Ecosystem `json:"ecosystem"`
	} `json:"package"`
	Version   string `json:"version,omitempty"`
	PageToken string `json:"page_token,omitempty"`
}

type page struct {
	Vulns []struct {
		ID        string `json:"id"`
		Withdrawn string `json:"withdrawn"`
	} `json:"vulns"`
	NextPageToken string `json:"next_page_token"`
}

// A queryError is a failure of one query, which says nothing about others.
type queryError string

func (r queryError) Error() string { return string(r) }

// query returns the first malware advisories for a package. With an error, they
// are those on the pages that it could read.
func query(ctx context.Context, client *http.Client, endpoint string, pkg launcher.Package) ([]string, error) {
	req := request{Version: pkg.Version}
	req.Package.Name, req.Package.Ecosystem = pkg.Name, pkg.Ecosystem
	var found []string
	for range maxPages {
		p, err := post(ctx, client, endpoint, req)
		if err != nil {
			return found, err
		}
		for _, vuln := range p.Vulns {
			if strings.HasPrefix(vuln.ID, "MAL-") && vuln.Withdrawn == "" && len(found) < maxAdvisories {
				found = append(found, fmt.Sprintf("%.64s", vuln.ID))
			}
		}
		if p.NextPageToken == "" || len(found) == maxAdvisories {
			return found, nil
		}
		req.PageToken = p.NextPageToken
	}
	return found, queryError("the answer has too many pages")
}

func post(ctx context.Context, client *http.Client, endpoint string, query request) (page, error) {
	body, err := json.Marshal(query)
	if err != nil {
		return page{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return page{}, httpclient.WithoutURL(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true // queries are too rare to keep a connection for
	resp, err := client.Do(req)
	if err != nil {
		return page{}, httpclient.WithoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusBadRequest {
		return page{}, queryError("HTTP 400")
	}
	if resp.StatusCode != http.StatusOK {
		return page{}, fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	var p page
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxPageBytes)).Decode(&p); err != nil {
		return page{}, fmt.Errorf("reading the answer: %w", err)
	}
	return p, nil
}
