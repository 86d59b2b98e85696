// Package audit reads topics and changes nothing: [Scan] reports the duplicates in one, and [Verify] holds a
// deduplicated copy to the contract. Neither joins a group.
//
// The price is temporary disk space in proportion to the records read. Memory does not grow with them.
package audit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

// Config is what a scan and a verification share. Brokers, Input and ID are required.
// Errors name a field by the flag of the kdedup command that sets it.
type Config struct {
	// Brokers, Security, Input, ID, Registry, Window, Scope and MaxCopies are as in [pipeline.Config],
	// and so are their defaults.
	Brokers   []string
	Security  security.Config
	Input     string
	ID        []string
	Registry  security.Registry
	Window    time.Duration
	Scope     pipeline.Scope
	MaxCopies pipeline.Copies

	// TempDir takes the temporary files. The default is the system's.
	TempDir string
	// Progress, if set, hears how far each stage has come. Calls may overlap.
	Progress func(stage string, progress pipeline.Progress)
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

func (c *Config) validate() error {
	_, err := identity.ParseRule(c.ID, c.Registry, c.Logger)
	if c.MaxCopies != 0 && c.MaxCopies != pipeline.Unlimited {
		if fault := new(pipeline.Copies).UnmarshalText(fmt.Append(nil, int(c.MaxCopies))); fault != nil {
			err = errors.Join(err, fmt.Errorf("--max-copies: %w", fault))
		}
	}
	return errors.Join(err, wire.CheckBrokers(c.Brokers), c.Security.Check(), wire.CheckName("--input", c.Input, wire.LongestTopic),
		group.CheckWindowAndScope(c.Window, string(c.Scope)))
}

func (c Config) withDefaults() Config {
	c.Window, c.Logger = cmp.Or(c.Window, pipeline.DefaultWindow), cmp.Or(c.Logger, slog.Default())
	c.MaxCopies = cmp.Or(c.MaxCopies, pipeline.DefaultMaxCopies)
	if c.Progress == nil {
		c.Progress = func(string, pipeline.Progress) {}
	}
	return c
}
