package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/pki"
)

// mockRegistry serves the schemas of the records that real serializers have written.
// Those of one format are one event, apart from the one named "other".
type mockRegistry struct {
	*httptest.Server
	Records  map[string]map[string]string
	Registry map[string]json.RawMessage

	authorization string // that it demands
	away          atomic.Bool
}

// newRegistry returns one that has not been started.
func newRegistry(t *testing.T) *mockRegistry {
	r := &mockRegistry{}
	text, err := os.ReadFile("../dedup/testdata/schemas/fixtures.json")
	if err = errors.Join(err, json.Unmarshal(text, r)); err != nil {
		t.Fatal(err)
	}
	r.Server = httptest.NewUnstartedServer(r)
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(r.Close)
	return r
}

func startRegistry(t *testing.T) *mockRegistry {
	r := newRegistry(t)
	r.Start()
	return r
}

func (r *mockRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch answer, known := r.Registry[request.URL.Path]; {
	case r.away.Load():
		panic(http.ErrAbortHandler)
	case request.Header.Get("Authorization") != r.authorization:
		http.Error(w, `{"error_code":401}`, http.StatusUnauthorized)
	case !known:
		http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
	default:
		_, _ = w.Write(answer)
	}
}

// records returns fixtures, each with its name as its key.
func (r *mockRegistry) records(names ...string) (records []*kgo.Record) {
	for _, name := range names {
		record := &kgo.Record{Key: []byte(name)}
		for part, text := range r.Records[name] {
			if data, _ := hex.DecodeString(text); part == "value" {
				record.Value = data
			} else {
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: part, Value: data})
			}
		}
		records = append(records, record)
	}
	return records
}

func (j *job) wantOutputKeys(want ...string) {
	j.t.Helper()
	var keys []string
	for _, record := range j.read(j.output) {
		keys = append(keys, string(record.Key))
	}
	if !slices.Equal(keys, want) {
		j.t.Errorf("the output has %q, want %q", keys, want)
	}
}

func TestEveryCommandReadsIDsBySchema(t *testing.T) {
	t.Parallel()
	const id = "3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c"
	for _, format := range []string{"avro", "proto"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			j, r := newJob(t), startRegistry(t)
			flags := []string{"--registry-url", r.URL, "--id", format + ":id"}
			records := r.records(format+" v1", format+" v1", format+" v2", format+" other", format+" confluent", format+" header")
			records[0].Key, records[0].Value = []byte("cut"), records[0].Value[:len(records[0].Value)-1]
			j.kafka.CreateTopic(j.input, 1, nil)
			j.kafka.Produce(j.input, records...)

			j.start("--id", format+":id").WantWrongUsage("--registry-url")
			j.start().WantFailure("json:id", "--registry-url")
			j.start("--registry-url", r.URL, "--id", format+":ID").WantFailure(format+":id,", format+":meta.trace")
			j.wantNothingWritten()

			if s := j.runToEnd(flags...).Summary(); s.Dropped != 3 || s.NoID != 1 {
				t.Errorf("the summary is %+v, want 3 dropped and 1 with no id", s)
			}
			j.wantOutputKeys("cut", format+" v1", format+" other")
			j.wantVerified(flags...)
			j.startAudit("scan", flags...).WantSuccess().WantPrinted(id, "invalid_encoding")
			j.startExplain("0:5").WantFailure("--registry-url")
			j.wantExplained(map[string]string{
				"0:5 --registry-url " + r.URL: "dropped [" + id + "] input:0:1",
				"--value " + id:               "kept [" + id + "] input:0:1",
			})

			j.startRebuild().WantWrongUsage("--registry-url")
			if got := j.rebuild("--registry-url", r.URL); got.IDs != 2 {
				t.Errorf("the rebuild gives %+v, want 2 ids", got)
			}
			j.kafka.Produce(j.input, r.records(format+" v2")...)
			j.runToEnd(flags...)
			j.wantOutputKeys("cut", format+" v1", format+" other")
		})
	}
}

const waitingForRegistry = "waiting for the Schema Registry"

func TestARegistryOutageIsWaitedFor(t *testing.T) {
	t.Parallel()
	j, r := newJob(t), startRegistry(t)
	flags := []string{"--registry-url", strings.Replace(r.URL, "//", "//u:hunter2@", 1), "--id", "avro:id,proto:id", "--no-id", "dead-letter", "--dead-letter", j.deadLetters}
	r.authorization = "Basic dTpodW50ZXIy"
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.Produce(j.input, r.records("avro v1")...)
	member := j.start(flags...)
	j.awaitCaughtUp()

	r.away.Store(true)
	j.kafka.Produce(j.input, r.records("avro v1")...)
	j.awaitCaughtUp() // on the schema that it has
	j.kafka.Produce(j.input, r.records("proto v2", "proto other")...)
	j.awaitLogged(member, waitingForRegistry)
	member.Stop()
	j.wantOutputKeys("avro v1")

	member = j.start(flags...)
	j.awaitLogged(member, waitingForRegistry)
	r.away.Store(false)
	j.awaitCaughtUp()
	if s := member.Stop().Summary(); s.Dropped != 1 || s.Kept != 1 || member.Logged("hunter2") > 0 {
		t.Errorf("the summary is %+v, want 1 kept and 1 dropped, and no password in the log", s)
	}
	j.wantOutputKeys("avro v1", "proto other")
}

func TestAPartitionThatWaitsForTheRegistryHoldsUpNoOther(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		r := startRegistry(t)
		send := func(partition int32, name string) {
			record := r.records(name)[0]
			record.Partition = partition
			j.kafka.Produce(j.input, record)
		}
		j.program = append([]string{"env", "GOMAXPROCS=1"}, j.program...)
		j.kafka.CreateTopic(j.input, 3, nil)
		send(2, "avro v1")
		member := j.start("--registry-url", r.URL, "--id", "avro:id,proto:id", "--lanes", "1")
		j.awaitCaughtUp()

		r.away.Store(true)
		send(0, "proto other")
		j.awaitLogged(member, waitingForRegistry)
		send(2, "avro v1")
		j.awaitCommitted(cluster.Offsets{2: 2})
		j.wantOutputKeys("avro v1")

		r.away.Store(false)
		j.awaitCaughtUp()
		j.wantOutputKeys("proto other", "avro v1")
	})
}

func TestAnUnknownSchemaStopsTheRun(t *testing.T) {
	t.Parallel()
	j, r := newJob(t), startRegistry(t)
	flags := []string{"--registry-url", r.URL, "--id", "avro:id,key", "--no-id", "forward"}
	records := r.records("avro v1", "avro v1", "avro other", "avro v2")
	copy(records[1].Value, "\x00\x00\x00\x30\x39")
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.Produce(j.input, records...)
	j.start(flags...).WantFailure("schema 12345", "does not know it", "--skip 0:1")
	j.wantOutputKeys("avro v1")
	j.startAudit("scan", flags[:4]...).WantFailure("offset 1", "schema 12345")
	j.runToEnd(append(flags, "--skip", "0:1")...)
	j.wantOutputKeys("avro v1", "avro other")
}

func TestGlueIsRefusedByName(t *testing.T) {
	t.Parallel()
	j, r := newJob(t), startRegistry(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.Produce(j.input, &kgo.Record{Value: []byte("\x03\x00a schema's UUID.\x02a")})
	j.start("--registry-url", r.URL, "--id", "avro:id").WantFailure("AWS Glue")
	j.wantNothingWritten()
}

func TestASecuredRegistry(t *testing.T) {
	t.Parallel()
	authority := pki.NewAuthority()
	save := func(content ...[]byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, slices.Concat(content...), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	identity, err := tls.X509KeyPair(authority.Issue("registry"))
	if err != nil {
		t.Fatal(err)
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(authority.PEM)
	trust, prove, secret := []string{"--registry-tls-ca", save(authority.PEM)}, []string{"--registry-tls-cert", save(authority.Issue("kdedup"))}, save([]byte("hunter2\r\n"))

	for name, c := range map[string]struct {
		authorization, variable string
		flags                   []string
	}{
		"a password in a file":     {"Basic dTpodW50ZXIy", "", []string{"--registry-username", "u", "--registry-password-file", secret}},
		"a password in a variable": {"Basic dTpodW50ZXIy", "KDEDUP_REGISTRY_PASSWORD", []string{"--registry-username", "u"}},
		"a token in a file":        {"Bearer hunter2", "", []string{"--registry-token-file", secret}},
		"a token in a variable":    {"Bearer hunter2", "KDEDUP_REGISTRY_TOKEN", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, r := newJob(t), newRegistry(t)
			r.authorization, r.TLS = c.authorization, &tls.Config{Certificates: []tls.Certificate{identity}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}
			r.StartTLS()
			j.kafka.CreateTopic(j.input, 1, nil)
			j.kafka.Produce(j.input, r.records("proto v1", "proto v2")...)
			flags := []string{"--registry-url", r.URL, "--id", "proto:id"}
			j.start(flags...).WantFailure("unknown authority", "--registry-tls-ca")
			j.start(slices.Concat(flags, trust)...).WantFailure("--registry-tls-cert")
			j.start(slices.Concat(flags, trust, prove)...).WantFailure("401")
			if c.variable != "" {
				j.program = append([]string{"env", c.variable + "=hunter2"}, j.program...)
			}
			j.runToEnd(slices.Concat(flags, trust, prove, c.flags)...)
			j.wantOutputKeys("proto v1")
		})
	}
}
