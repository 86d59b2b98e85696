package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/security"
)

var first = dedup.SchemaID{Number: 1}

const someSchema, noSuchSchema = `{"schema":"\"string\""}`, `{"error_code":40403}`

// connect returns a client for some servers, each with a password in its URL, and its log.
func connect(t *testing.T, servers ...http.HandlerFunc) (*Client, *strings.Builder) {
	var config security.Registry
	for _, handler := range servers {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		config.URLs = append(config.URLs, security.Secret(strings.Replace(server.URL, "//", "//u:hunter2@", 1)+"/"))
	}
	log := new(strings.Builder)
	t.Cleanup(func() {
		if strings.Contains(log.String(), "hunter2") {
			t.Errorf("the log has the password: %s", log)
		}
	})
	return New(config, slog.New(slog.NewTextHandler(log, nil))), log
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// inTurn uses each handler once, and then keeps to the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var served atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(served.Add(1)), len(handlers))-1](w, r)
	}
}

func TestASchemaIsFetchedOnce(t *testing.T) {
	var requests atomic.Int32
	c, _ := connect(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "hunter2" && r.URL.Path == "/schemas/ids/1" {
			requests.Add(1)
		}
		answer(http.StatusOK, someSchema)(w, r)
	})
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if schema, err := c.Schema(t.Context(), first); schema == nil {
				t.Error(err)
			}
		})
	}
	if readers.Wait(); requests.Load() != 1 {
		t.Errorf("%d requests, want 1", requests.Load())
	}
}

func TestWhatMayPassIsWaitedFor(t *testing.T) {
	found, unknown := answer(http.StatusOK, someSchema), answer(http.StatusNotFound, noSuchSchema)
	for name, c := range map[string]struct {
		servers []http.HandlerFunc
		warns   bool
	}{
		"an outage":                           {[]http.HandlerFunc{inTurn(hangUp, answer(503, ""), answer(429, ""), found)}, true},
		"a server that lags":                  {[]http.HandlerFunc{inTurn(unknown, found)}, false},
		"one of two servers is away":          {[]http.HandlerFunc{hangUp, found}, false},
		"the one that may have it comes back": {[]http.HandlerFunc{unknown, inTurn(hangUp, hangUp, hangUp, hangUp, found)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, log := connect(t, c.servers...)
			if _, err := client.Schema(t.Context(), first); err != nil || strings.Contains(log.String(), "waiting for the Schema Registry") != c.warns {
				t.Errorf("error %v, log %q", err, log)
			}
		})
	}
}

func TestARefusalIsWaitedForOnceTheSettingsHaveWorked(t *testing.T) {
	found := answer(http.StatusOK, someSchema)
	c, log := connect(t, inTurn(found, answer(http.StatusUnauthorized, ""), answer(http.StatusNotFound, "a proxy's page"), found))
	_, firstErr := c.Schema(t.Context(), first)
	if _, err := c.Schema(t.Context(), dedup.SchemaID{Number: 2}); errors.Join(firstErr, err) != nil || !strings.Contains(log.String(), "401") {
		t.Errorf("errors %v and %v, log %q", firstErr, err, log)
	}
}

func TestAWaitCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c, _ := connect(t, inTurn(hangUp, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	if _, err := c.Schema(ctx, first); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWhatWillNotPassIsNamed(t *testing.T) {
	var version atomic.Int32
	referring := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"schema":"\"string\"","references":[{"subject":"s","version":%d}]}`, version.Add(1))
	}
	for want, server := range map[string]http.HandlerFunc{
		"does not know it":          answer(http.StatusNotFound, noSuchSchema),
		`of subject "t"`:            inTurn(answer(http.StatusOK, `{"schema":"x","references":[{"subject":"t"}]}`), answer(http.StatusNotFound, noSuchSchema)),
		"401 Unauthorized":          answer(http.StatusUnauthorized, `{"message":"hunter2 is wrong"}`),
		"404 Not Found":             answer(http.StatusNotFound, "<html>"),
		"302 Found":                 answer(http.StatusFound, ""),
		"with no schema":            answer(http.StatusOK, "<html>"),
		"cannot be parsed":          answer(http.StatusOK, `{"schema":"\"\\u001b[2J\""}`),
		"XML":                       answer(http.StatusOK, `{"schema":"x","schemaType":"XML"}`),
		"larger than 16 MiB":        answer(http.StatusOK, strings.Repeat(" ", maxSchemaBytes+1)),
		"more than 1000 references": referring,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			c, _ := connect(t, server)
			_, err := c.Schema(t.Context(), first)
			if got := fmt.Sprint(err); !strings.HasPrefix(got, "schema 1: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "\x1b") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestReferencesAreFollowedInOrder(t *testing.T) {
	entry := func(name, uses string, subjects ...string) string {
		var references []string
		for _, subject := range subjects {
			references = append(references, fmt.Sprintf(`{"name":%[1]q,"subject":%[1]q,"version":3}`, subject))
		}
		return fmt.Sprintf(`{"schema":%q,"references":[%s]}`,
			fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":"f","type":%s}]}`, name, uses), strings.Join(references, ","))
	}
	entries := map[string]string{
		"/schemas/ids/1":                                entry("A", `["B","C"]`, "b", "c"),
		"/subjects/b/versions/3?deleted=true":           entry("B", `"D"`, "d/d ?"),
		"/subjects/c/versions/3?deleted=true":           entry("C", `"D"`, "d/d ?"),
		"/subjects/d%2Fd%20%3F/versions/3?deleted=true": entry("D", `"int"`, "b"),
	}
	c, _ := connect(t, func(w http.ResponseWriter, r *http.Request) { answer(http.StatusOK, entries[r.RequestURI])(w, r) })
	if _, err := c.Schema(t.Context(), first); err != nil {
		t.Error(err)
	}
}
