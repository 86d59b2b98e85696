package integration

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/statedir"
)

// newStoppedJob has delivered a and b, and has more to read.
func newStoppedJob(t *testing.T) *job {
	j := newJob(t)
	j.createInput(1, ids{0: "a b"})
	j.runToEnd()
	j.send(ids{0: "a c"})
	return j
}

func contentOf(t *testing.T, dir string) map[string]string {
	content := map[string]string{}
	for _, file := range statedir.Files(t, dir) {
		bytes, err := os.ReadFile(file.Path)
		check(t, err)
		content[file.Path] = string(bytes)
	}
	return content
}

// replaceManifest gives lane 0 a checkpoint of another version, and returns its path.
func (j *job) replaceManifest(version uint16) string {
	j.t.Helper()
	manifest := filepath.Join(j.stateDir, j.group, "member-0", "lane-0", manifestName)
	check(j.t, checkpoint.Write(manifest, checkpoint.Format{Magic: "KDST", Version: version}, func(w io.Writer) error {
		_, err := io.WriteString(w, "not JSON")
		return err
	}))
	return manifest
}

func TestAnOlderCheckpointIsDiscardedAndReplayed(t *testing.T) {
	t.Parallel()
	j := newStoppedJob(t)
	j.replaceManifest(0)
	member := j.runToEnd()
	member.WantLogged("discarding the lane's files")
	if s := member.Summary(); s.Replayed != 2 {
		t.Errorf("the summary is %+v, want 2 ids replayed", s)
	}
	j.wantOutput(ids{0: "a b c"})
}

func TestANewerCheckpointIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	j := newStoppedJob(t)
	manifest := j.replaceManifest(2)
	lane := filepath.Dir(manifest)
	before := contentOf(t, lane)
	j.start("--until-end").WantFailure(manifest, "newer format", "version 2", "--state-dir")
	if after := contentOf(t, lane); len(before) < 2 || !maps.Equal(after, before) {
		t.Errorf("the lane's files were %q, and are %q", before, after)
	}
	j.wantOutput(ids{0: "a b"})

	j.runToEnd("--state-dir", newStateDir(t)) // as the error advises
	j.wantOutput(ids{0: "a b c"})
}

func TestANewerLogIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	const newer = "kl\x03S and more"
	for name, prepare := range map[string]func(*testing.T) *job{
		"at its end": newStoppedJob,
		"from its start": func(t *testing.T) *job {
			j := newJob(t)
			j.createInput(1, ids{0: "a c"})
			j.kafka.CreateTopic(j.output, 1, nil)
			j.kafka.CreateTopic(j.log, 1, cluster.Config{"retention.ms": "-1"})
			return j
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := prepare(t)
			j.kafka.Produce(j.log, &kgo.Record{Value: []byte(newer)})
			output := j.spellOutput()
			member := j.start("--until-end")
			if member.WantFailure(j.log, "format version 3", "upgrade kdedup"); member.Logged("discarding")+member.Logged("--group") > 0 {
				t.Error("it was taken for damage, or for a stranger's")
			}
			j.startRebuild(j.settings("--start", "earliest")...).WantFailure(j.log, "format version 3", "upgrade kdedup")
			j.wantOutput(output)
			if j.kafka.Starts(j.log).Sum() != 0 || !slices.ContainsFunc(j.kafka.Read(j.log), func(r *kgo.Record) bool { return string(r.Value) == newer }) {
				t.Error("the log has lost records")
			}
		})
	}
}

func TestNewerOffsetMetadataIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	const newer = "kdedup/3 and more"
	j := newStoppedJob(t)
	j.kafka.SetMetadata(j.group, j.input, newer)
	j.start("--until-end").WantFailure(j.group, "format version 3", "upgrade kdedup")
	j.wantOutput(ids{0: "a b"})
	if got := j.kafka.Metadata(j.group, j.input); got != newer {
		t.Errorf("the metadata is now %q", got)
	}
}
