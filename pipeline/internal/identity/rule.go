package identity

import (
	"context"
	"errors"
	"log/slog"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/registry"
	"github.com/kdedup/kdedup/pipeline/security"
)

var errNoRegistry = errors.New("an --id with avro: or proto: needs the Schema Registry: give --registry-url")

// Rule is an id rule, with the registry that has its schemas. It is safe for concurrent use.
type Rule struct {
	*dedup.SchemaRule
	registry *registry.Client // nil if there is none
}

// ParseRule checks a rule and the settings of its registry. It makes no connection.
func ParseRule(parts []string, config security.Registry, log *slog.Logger) (*Rule, error) {
	rule, err := ParseStoredRule(parts, config, log)
	if err == nil && rule.NeedsSchemas() && rule.registry == nil {
		return nil, errNoRegistry
	}
	return rule, err
}

// ParseStoredRule is ParseRule for a rule that may never meet a record. The lack of a registry is an error only if it does.
func ParseStoredRule(parts []string, config security.Registry, log *slog.Logger) (*Rule, error) {
	parsed, err := dedup.ParseSchemaRule(parts)
	if err = errors.Join(err, config.Check()); err != nil {
		return nil, err
	}
	rule := &Rule{SchemaRule: parsed}
	if len(config.URLs) > 0 {
		rule.registry = registry.New(config, log)
	}
	return rule, nil
}

// schemas is one reader's view of a registry, with no lock.
type schemas struct {
	ctx      context.Context
	registry *registry.Client
	known    map[dedup.SchemaID]answer
}

// answer may be a failure, so that a reader which goes on does not wait for it at every record.
type answer struct {
	schema *dedup.Schema
	err    error
}

func (s *schemas) Schema(id dedup.SchemaID) (*dedup.Schema, error) {
	if s.registry == nil {
		return nil, errNoRegistry
	}
	a, asked := s.known[id]
	if !asked {
		a.schema, a.err = s.registry.Schema(s.ctx, id)
		s.known[id] = a
	}
	return a.schema, a.err
}
