// Package registry gets schemas from a Schema Registry that has Confluent's API, and keeps them.
// Calls wait for a registry that is away, until their context ends.
package registry

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"sync"

	"github.com/google/uuid"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/security"
)

const (
	maxReferences  = 1000
	maxSchemaBytes = 16 << 20 // with all that it refers to
)

// Client is safe for concurrent use.
type Client struct {
	config  security.Registry
	log     *slog.Logger
	schemas sync.Map // of *dedup.Schema by dedup.SchemaID; an id's schema never changes

	// turn is held during a fetch, so that partitions that meet a new schema together ask once. It guards the rest.
	turn   chan struct{}
	server int  // the one that answered last
	proven bool // whether these settings have ever got a schema
}

// New returns a client for a checked configuration. It makes no connection.
func New(config security.Registry, log *slog.Logger) *Client {
	return &Client{config: config, log: log, turn: make(chan struct{}, 1)}
}

// Schema returns a schema, with its references resolved.
func (c *Client) Schema(ctx context.Context, id dedup.SchemaID) (*dedup.Schema, error) {
	if known, ok := c.schemas.Load(id); ok {
		return known.(*dedup.Schema), nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if known, ok := c.schemas.Load(id); ok {
		return known.(*dedup.Schema), nil
	}
	schema, err := c.fetch(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("schema %v: %w", id, err)
	}
	c.schemas.Store(id, schema)
	return schema, nil
}

// entry is the registry's answer about a schema.
type entry struct {
	Schema     string      `json:"schema"`
	Type       string      `json:"schemaType"`
	References []reference `json:"references"`
	ErrorCode  int         `json:"error_code"`
}

type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

func (c *Client) fetch(ctx context.Context, id dedup.SchemaID) (*dedup.Schema, error) {
	path := "/schemas/ids/"
	if id.GUID != uuid.Nil {
		path = "/schemas/guids/"
	}
	root, err := c.get(ctx, path+id.String())
	if err != nil {
		return nil, err
	}
	r := resolver{client: c, begun: map[reference]bool{}, bytes: len(root.Schema)}
	if root.Type != "JSON" { // which is read without its schema
		if err := r.resolve(ctx, root); err != nil {
			return nil, err
		}
	}
	schema, err := dedup.ParseSchema(root.Type, root.Schema, r.resolved)
	if err != nil {
		return nil, fmt.Errorf("it cannot be parsed: %.500q", err.Error()) // which repeats the registry's text
	}
	return schema, nil
}

// resolver gathers the references of one schema.
type resolver struct {
	client   *Client
	begun    map[reference]bool
	bytes    int
	resolved []dedup.SchemaReference
}

func (r *resolver) resolve(ctx context.Context, user *entry) error {
	for _, ref := range user.References {
		if r.begun[ref] {
			continue
		}
		r.begun[ref] = true
		if len(r.begun) > maxReferences {
			return fmt.Errorf("it has more than %d references", maxReferences)
		}
		// Values outlive the soft deletion of their schemas.
		used, err := r.client.get(ctx, fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(ref.Subject), ref.Version))
		if err != nil {
			return fmt.Errorf("its reference to version %d of subject %q: %w", ref.Version, ref.Subject, err)
		}
		r.bytes += len(used.Schema)
		if r.bytes > maxSchemaBytes {
			return errTooLarge
		}
		if err := r.resolve(ctx, used); err != nil {
			return err
		}
		r.resolved = append(r.resolved, dedup.SchemaReference{Name: ref.Name, Text: used.Schema})
	}
	return nil
}
