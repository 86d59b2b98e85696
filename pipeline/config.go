package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

// Scope is where a record's copies are looked for.
type Scope string

// The zero Scope is ScopeTopic, or ScopePartition if the input is compacted.
const (
	ScopeTopic     Scope = "topic"
	ScopePartition Scope = "partition"
)

// NoIDPolicy is what becomes of a record with no id.
type NoIDPolicy string

// The zero NoIDPolicy forwards, but a new group refuses to start if no record of a sample has an id.
const (
	NoIDForward    NoIDPolicy = "forward"
	NoIDDeadLetter NoIDPolicy = "dead-letter"
	NoIDFail       NoIDPolicy = "fail"
)

// Defaults for the fields of [Config] that are left zero.
const (
	DefaultWindow             = 24 * time.Hour
	DefaultSessionTimeout     = 10 * time.Second
	DefaultCheckpointInterval = 30 * time.Second
	DefaultMemory             = 128 << 20
)

const minMemory = 16 << 20

// Config describes one member of a group. Brokers, Input, Output and ID are required.
// Errors name a field by the flag of the kdedup command that sets it.
type Config struct {
	// Brokers lists HOST:PORT of some of the cluster's brokers.
	Brokers []string
	// Security says how to connect to them.
	Security security.Config
	// Input is copied to Output, which is created if it is missing.
	Input, Output string
	// ID says where a record's id is, as for [dedup.ParseSchemaRule].
	ID []string
	// Registry has the schemas, if ID has an avro: or proto: part.
	Registry security.Registry
	// Window is how close in time two copies must be for one to be dropped. It may be [dedup.Forever].
	Window time.Duration
	Scope  Scope
	NoID   NoIDPolicy
	// MaxCopies guards against an id that many different events share.
	MaxCopies Copies
	// AllowKeyOrValueID permits an ID of only the key or value, or one that names a state, on a compacted input,
	// where such an id may recur by right.
	AllowKeyOrValueID bool

	// Duplicates, if set, is a topic that gets the dropped records. It is created if it is missing.
	Duplicates string
	// DeadLetter is the same for records that the output would refuse, and those that NoID sends there.
	DeadLetter string

	// Group names the consumer group and the internal topics. The default is kdedup-INPUT-OUTPUT.
	Group string
	// Lanes is the most members that can share the work. It is fixed when the group is made,
	// by default at the input's partition count, up to 32.
	Lanes int
	// Standbys is how many other members keep each lane's state up to date, so that one can take it over at once.
	Standbys int
	// Start is where a new group begins. A group that exists goes on where it was.
	Start Start
	// Append lets a new group write to an output that holds records, which it will not count as seen.
	Append bool
	// Skip lists input that is passed over, because it was deleted unread or cannot be handled.
	Skip []Skip
	// UntilEnd makes Run return once the whole group has delivered all that the input held at the start.
	UntilEnd bool

	// StateDir caches the group's state; the default is in the user's cache. Members may share it.
	StateDir string
	// CheckpointInterval bounds how much of the log a member replays after a crash.
	CheckpointInterval time.Duration
	// SessionTimeout is how long the group waits for a silent member.
	SessionTimeout time.Duration
	// Memory is roughly how many bytes of records are held at once. The filters come on top.
	Memory int
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// job is the completed configuration, as the internal packages take it.
func (c *Config) job() *spec.Job {
	job := &spec.Job{
		Brokers: slices.Clone(c.Brokers), Group: c.Group,
		Input: c.Input, Output: c.Output, Duplicates: c.Duplicates, DeadLetter: c.DeadLetter,
		Window: c.Window, Scope: string(c.Scope), NoID: spec.NoIDPolicy(c.NoID), AllowKeyOrValueID: c.AllowKeyOrValueID,
		MaxCopies: int64(max(c.MaxCopies, 0)), Lanes: c.Lanes, Start: c.Start.point, Append: c.Append, UntilEnd: c.UntilEnd,
		StateDir: c.StateDir, CheckpointInterval: c.CheckpointInterval, SessionTimeout: c.SessionTimeout, Memory: c.Memory,
		Standbys: c.Standbys,
	}
	for _, skip := range c.Skip {
		job.Skip = append(job.Skip, spec.Skip(skip))
	}
	return job
}

// complete fills in the defaults, and reports every fault.
func (c *Config) complete() (*identity.Rule, error) {
	c.Window = cmp.Or(c.Window, DefaultWindow)
	c.MaxCopies = cmp.Or(c.MaxCopies, DefaultMaxCopies)
	c.Group = cmp.Or(c.Group, spec.DefaultGroup(c.Input, c.Output))
	c.CheckpointInterval = cmp.Or(c.CheckpointInterval, DefaultCheckpointInterval)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, DefaultSessionTimeout)
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	rule, err := identity.ParseRule(c.ID, c.Registry, c.Logger)
	faults := []error{err, wire.CheckBrokers(c.Brokers), c.Security.Check(), c.checkNames()}
	require := func(holds bool, fault string) {
		if !holds {
			faults = append(faults, errors.New(fault))
		}
	}
	if c.StateDir == "" {
		c.StateDir, err = defaultStateDir()
		require(err == nil, fmt.Sprintf("there is no default for --state-dir (%v): give one", err))
	}
	faults = append(faults, group.CheckWindowAndScope(c.Window, string(c.Scope)))
	require(slices.Contains([]NoIDPolicy{"", NoIDForward, NoIDDeadLetter, NoIDFail}, c.NoID), fmt.Sprintf("--no-id is %q, want forward, dead-letter or fail", c.NoID))
	require(c.NoID != NoIDDeadLetter || c.DeadLetter != "", "--no-id dead-letter needs a topic: add --dead-letter TOPIC")
	require(c.MaxCopies >= fewestCopies || c.MaxCopies == Unlimited,
		fmt.Sprintf("--max-copies is %d, want at least %d, or unlimited", c.MaxCopies, fewestCopies))
	require(c.Lanes >= 0 && c.Lanes <= spec.MaxLanes, fmt.Sprintf("--lanes is %d, want 1 to %d", c.Lanes, spec.MaxLanes))
	require(c.Standbys >= 0 && c.Standbys <= spec.MaxStandbys, fmt.Sprintf("--standbys is %d, want 0 to %d", c.Standbys, spec.MaxStandbys))
	require(c.CheckpointInterval > 0, fmt.Sprintf("--checkpoint-interval is %v, want a positive duration", c.CheckpointInterval))
	require(c.SessionTimeout >= time.Second && c.SessionTimeout <= 5*time.Minute, fmt.Sprintf("--session-timeout is %v, want 1s to 5m", c.SessionTimeout))
	require(c.Memory >= minMemory, fmt.Sprintf("--memory is %d bytes, want at least %d MiB", c.Memory, minMemory>>20))
	for _, skip := range c.Skip {
		require(skip.Partition >= 0 && skip.From >= 0 && skip.From <= skip.To, fmt.Sprintf("--skip %v is not a range of offsets", skip))
	}
	return rule, errors.Join(faults...)
}

func (c *Config) checkNames() error {
	used := map[string]string{spec.LogTopic(c.Group): "the group's log", spec.InboxTopic(c.Group): "the group's inbox"}
	for i, topic := range [][2]string{{"--input", c.Input}, {"--output", c.Output}, {"--duplicates", c.Duplicates}, {"--dead-letter", c.DeadLetter}} {
		flag, name := topic[0], topic[1]
		if optional := i >= 2; optional && name == "" {
			continue
		}
		if err := wire.CheckName(flag, name, wire.LongestTopic); err != nil {
			return err
		}
		if other, taken := used[name]; taken {
			return fmt.Errorf("%s and %s are both %q: they must be different topics", other, flag, name)
		}
		used[name] = flag
	}
	return group.CheckName(c.Group)
}
