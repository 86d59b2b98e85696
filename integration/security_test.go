package integration

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/pki"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// documentedRights reads the table of ACLs in the manual, so that the tests run with those and no others.
// It leaves out the right to transactional ids, which only an upgrade needs.
func (j *job) documentedRights() (rights []cluster.Right) {
	manual, err := os.ReadFile("../docs/security.md")
	check(j.t, err)
	names := strings.NewReplacer("INPUT", j.input, "OUTPUT", j.output, "GROUP", j.group)
	row := regexp.MustCompile("(?m)^\\| (Topic|Group) `([A-Z.]+)`(, prefixed)? \\| ([A-Za-z, ]+) \\|")
	for _, cells := range row.FindAllStringSubmatch(string(manual), -1) {
		for operation := range strings.SplitSeq(cells[4], ", ") {
			rights = append(rights, cluster.Right{Operation: operation, Resource: cells[1], Name: names.Replace(cells[2]), Prefixed: cells[3] != ""})
		}
	}
	return rights
}

// vault is a secured broker, and what its clients need.
type vault struct {
	*broker.Secured
	authority *pki.Authority
	trust     []string
}

func saveFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func (v *vault) asClient(t *testing.T, name string) []string {
	certificate, key := v.authority.Issue(name)
	return append([]string{"--brokers", v.Mutual, "--tls-cert", saveFile(t, certificate), "--tls-key", saveFile(t, key)}, v.trust...)
}

func (v *vault) asUser(t *testing.T, mechanism, name, password string) []string {
	return append([]string{"--brokers", v.SASL, "--sasl", mechanism, "--sasl-username", name, "--sasl-password-file", saveFile(t, []byte(password+"\n"))}, v.trust...)
}

// tokenServer grants unsigned tokens that last as long as two sessions.
func tokenServer(t *testing.T, client, secret string) string {
	const seconds = int64(2 * broker.SessionLifetime / time.Second)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != client || password != secret || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		encode, now := base64.RawURLEncoding.EncodeToString, time.Now().Unix()
		claims := fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, client, now, now+seconds+1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":%d}`, encode([]byte(`{"alg":"none"}`)), encode(claims), seconds)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSecuredCluster(t *testing.T) {
	t.Parallel()
	if err := broker.FindDocker(t.Context()); err != nil && os.Getenv("KAFKA_REQUIRED") == "" {
		t.Skip("needs Docker, for a broker with an authorizer")
	}
	v := &vault{authority: pki.NewAuthority()}
	v.trust = []string{"--tls-ca", saveFile(t, v.authority.PEM)}
	var err error
	v.Secured, err = broker.StartSecured(t.Context(), v.authority)
	check(t, err)
	t.Cleanup(func() { check(t, v.Close()) })
	for name, test := range map[string]func(*testing.T, *job, *vault){
		"mutual TLS": func(t *testing.T, j *job, v *vault) { j.useEveryCommand("CN=client", v.asClient(t, "client")) },
		"PLAIN": func(t *testing.T, j *job, v *vault) {
			j.useEveryCommand(broker.PlainUser, v.asUser(t, "plain", broker.PlainUser, broker.PlainPassword))
		},
		"SCRAM without TLS": func(t *testing.T, j *job, v *vault) {
			j.kafka.SetPassword("clear", "clear-secret", false)
			j.useEveryCommand("clear", []string{
				"--brokers", v.ClearSASL, "--sasl", "SCRAM-SHA-256", "--sasl-without-tls", "--sasl-username", "clear", "--sasl-password-file", saveFile(t, []byte("clear-secret")),
			})
		},
		"OAUTHBEARER": func(t *testing.T, j *job, v *vault) {
			flags := append(v.asUser(t, "oauthbearer", "app", "app-secret"), "--oauth-token-url", tokenServer(t, "app", "app-secret"))
			j.kafka.Allow("app", j.documentedRights()...)
			j.outliveSessions(flags)
		},
		"a renewed password": testRenewedPassword, "wrong credentials": testWrongCredentials, "missing rights": testMissingRights,
		"unreadable destinations": testUnreadableDestinations, "an upgrade": testRightsOfAnUpgrade,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newJobOn(t, []string{v.Addr()}), v)
		})
	}
}

// useEveryCommand begins with nothing but the input, which then grows.
func (j *job) useEveryCommand(user string, flags []string) {
	j.createInput(1, ids{0: "a b a"})
	j.kafka.Allow(user, j.documentedRights()...)
	j.runToEnd(flags...)
	j.kafka.GrowTopic(j.input, 2)
	j.send(ids{1: "b c"})
	j.runToEnd(flags...)
	j.wantOutput(ids{0: "a b", 1: "c"})
	topic, group := []string{"--input", j.input, "--id", "json:id"}, []string{"--group", j.group}
	for _, command := range [][]string{
		append([]string{"scan"}, topic...), append([]string{"verify", "--complete", "--output", j.output}, topic...),
		append([]string{"status"}, group...), append([]string{"explain", "0:2"}, group...),
		append([]string{"rebuild", "--lanes", "2", "--state-dir", j.stateDir}, group...), append([]string{"delete", "--yes", "--state-dir", j.stateDir}, group...),
	} {
		if tool := launch(j.t, slices.Concat(j.program, command, flags)...).WantSuccess(); tool.Logged("level=WARN") > 0 {
			j.t.Errorf("%s warns: %s", command[0], tool.Log())
		}
	}
}

// outliveSessions runs a member through several expiries, none of which may cost it a write or its generation.
func (j *job) outliveSessions(flags []string) {
	load := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.2})
	stop := load.flow(200)
	member := j.start(flags...)
	j.awaitProgress()
	for began := time.Now(); time.Since(began) < 3*broker.SessionLifetime; {
		j.awaitProgress()
	}
	stop()
	j.awaitCaughtUp()
	if member.Stop().Logged(`msg="lanes ready"`) != 1 || member.Logged("level=WARN") > 0 {
		j.t.Errorf("the member was disturbed:\n%s", member.Log())
	}
	load.wantExactlyOnce()
}

func testRenewedPassword(t *testing.T, j *job, v *vault) {
	j.kafka.SetPassword("renewing", "first-secret", true)
	j.kafka.Allow("renewing", j.documentedRights()...)
	flags := v.asUser(t, "scram-sha-512", "renewing", "first-secret")
	j.outliveSessions(flags)

	member := j.start(flags...)
	j.awaitReady(member)
	j.kafka.SetPassword("renewing", "second-secret", true)
	j.await("the old password to be refused", func() error {
		if member.Logged("SASL_AUTHENTICATION_FAILED") == 0 {
			return errors.New("it is not")
		}
		return nil
	})
	check(t, os.WriteFile(flags[slices.Index(flags, "--sasl-password-file")+1], []byte("second-secret"), 0o600))
	j.send(ids{0: "later"})
	j.awaitCaughtUp()
	if log := member.Stop().Log(); strings.Contains(log, "-secret") {
		t.Errorf("the log holds a password:\n%s", log)
	}
}

func testWrongCredentials(t *testing.T, j *job, v *vault) {
	for cause, flags := range map[string][]string{
		"needs --tls":                {"--brokers", v.SASL},
		"unknown authority":          {"--brokers", v.Mutual, "--tls"},
		"needs --tls-cert":           append([]string{"--brokers", v.Mutual}, v.trust...),
		"other.example":              append(v.asClient(t, "client"), "--tls-server-name", "other.example"),
		"SASL_AUTHENTICATION_FAILED": v.asUser(t, "plain", broker.PlainUser, "wrong-secret"),
		`offers ["`:                  v.asUser(t, "scram-sha-256", broker.PlainUser, "wrong-secret"),
		"401":                        append(v.asUser(t, "oauthbearer", "app", "wrong-secret"), "--oauth-token-url", tokenServer(t, "app", "other")),
	} {
		member := j.start(flags...)
		if member.WantFailure(cause); strings.Contains(member.Log(), "-secret") {
			t.Errorf("the error holds a password: %s", member.Log())
		}
	}
}

func testMissingRights(t *testing.T, j *job, v *vault) {
	for i, missing := range []struct{ operation, resource, prefix, want string }{
		{"Read", "Topic", "in", "Read on that topic"},
		{"DescribeConfigs", "Topic", "in", "DescribeConfigs on that topic"},
		{"Create", "Topic", "out", "Create on that topic"},
		{"Write", "Topic", "out", "Write on that topic"},
		{"Read", "Group", "kdedup", "Read on the group"},
	} {
		j, name := newJobOn(t, j.brokers), fmt.Sprint("lacking", i)
		j.createInput(1, ids{0: "a"})
		rights := j.documentedRights()
		for r, right := range rights {
			if right.Operation == missing.operation && right.Resource == missing.resource && strings.HasPrefix(right.Name, missing.prefix) {
				rights[r].Operation = "Describe"
			}
		}
		j.kafka.Allow("CN="+name, rights...)
		j.start(v.asClient(t, name)...).WantFailure("needs " + missing.want)
	}
}

// The right is first used after a crash, which is too late to learn that it is missing. So the input here is empty.
func testUnreadableDestinations(t *testing.T, j *job, v *vault) {
	j.createInput(1, ids{})
	isReadOnOutput := func(right cluster.Right) bool { return right.Operation == "Read" && right.Name == j.output }
	rights := slices.DeleteFunc(j.documentedRights(), isReadOnOutput)
	for _, topic := range []string{j.duplicates, j.deadLetters} {
		for _, operation := range []string{"Write", "DescribeConfigs", "Create"} {
			rights = append(rights, cluster.Right{Operation: operation, Resource: "Topic", Name: topic})
		}
	}
	j.kafka.Allow("CN=blind", rights...)
	flags := v.asClient(t, "blind")
	for _, c := range []struct {
		topic string
		flags []string
	}{
		{j.output, nil},
		{j.duplicates, []string{"--duplicates", j.duplicates}},
		{j.deadLetters, []string{"--dead-letter", j.deadLetters, "--no-id", "dead-letter"}},
	} {
		flags = append(flags, c.flags...)
		j.start(flags...).WantFailure(c.topic, "needs Read")
		j.kafka.Allow("CN=blind", cluster.Right{Operation: "Read", Resource: "Topic", Name: c.topic})
	}
	j.send(ids{0: "a a"})
	j.kafka.Produce(j.input, withoutID())
	j.runToEnd(flags...)
	j.wantOutput(ids{0: "a"})
}

// The old members' transactional ids are fenced once.
func testRightsOfAnUpgrade(t *testing.T, j *job, v *vault) {
	j.createInput(1, ids{0: "a"})
	j.asVersion1(func() { j.runToEnd() })
	j.send(ids{0: "a b"})
	j.kafka.Allow("CN=plain", j.documentedRights()...)
	j.start(v.asClient(t, "plain")...).WantFailure("needs Write on the transactional ids")

	fence := cluster.Right{Operation: "Write", Resource: "TransactionalId", Name: j.group + ".", Prefixed: true}
	j.kafka.Allow("CN=upgrader", append(j.documentedRights(), fence)...)
	j.runToEnd(v.asClient(t, "upgrader")...)
	j.send(ids{0: "b c"})
	j.runToEnd(v.asClient(t, "plain")...)
	j.wantOutput(ids{0: "a b c"})
}
