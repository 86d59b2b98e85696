package security

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestASecretDoesNotShow(t *testing.T) {
	config := Config{SASL: Plain, Username: "u", Password: "hunter2"}
	encoded, _ := json.Marshal(config)
	var log strings.Builder
	slog.New(slog.NewTextHandler(&log, nil)).Info("", "config", config, "password", config.Password)
	if shown := fmt.Sprintf("%v %+v %#v %s %q %x %s %s", config, config, config, config.Password, config.Password, config.Password, encoded, &log); strings.Contains(shown, "hunter2") || strings.Contains(shown, "68756e") {
		t.Error(shown)
	}
	scram := Dialer{config: &Config{SASL: ScramSHA256, Username: "u", Password: "hunter2\x07"}}
	if _, err := scram.mechanism(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a password that SCRAM refuses gives: %v", err)
	}
}

func TestATokenEndpointThatEchoesLeaksNothing(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_ = r.Write(w)
	}))
	defer echo.Close()
	config := Config{SASL: OAuthBearer, Username: "u", Password: "hunter2", TokenURL: echo.URL}
	if _, _, err := config.grantToken(t.Context()); err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPasswordFileAsPeopleSaveIt(t *testing.T) {
	for _, content := range []string{"p w ", "p w \n", "p w \r\n\r\n", "\ufeffp w \r\n", "\xff\xfep\x00 \x00w\x00 \x00\r\x00\n\x00"} {
		if got, err := (&Config{PasswordFile: saved(t, content)}).password(); got != "p w " || err != nil {
			t.Errorf("%q is read as %q, error %v", content, got, err)
		}
	}
}

func TestCheckNamesTheFault(t *testing.T) {
	for want, config := range map[string]Config{
		"want plain":            {SASL: "kerberos"},
		"needs --sasl-username": {SASL: Plain, Password: "p"},
		"does not name":         {Username: "u", Password: "p"},
		"keep one":              {SASL: Plain, Username: "u", Password: "p", PasswordFile: "f"},
		"go together":           {SASL: OAuthBearer, Username: "u", Password: "p"},
		"must be https":         {SASL: OAuthBearer, Username: "u", Password: "p", TokenURL: "http://login.example/token"},
		"none of the --tls":     {SASL: AWSMSKIAM, SASLWithoutTLS: true, TLS: true},
		"no certificate in PEM": {CAFile: saved(t, "\xfe\xed\xfe\xed")},
		"its unencrypted key":   {CertFile: saved(t, "text")},
		"on one line":           {SASL: Plain, Username: "u", PasswordFile: saved(t, "user\npassword\n")},
	} {
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
	if !(&Config{SASL: Plain}).usesTLS() || (&Config{}).usesTLS() {
		t.Error("SASL must turn TLS on, and nothing must leave it off")
	}
}

// The token is a URL for kafka-cluster:Connect, presigned by Signature Version 4, in base64url.
// The signature is worked out again here, by the steps of AWS's reference.
func TestAnIAMTokenIsAPresignedURL(t *testing.T) {
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "static-test-key", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
	} {
		t.Setenv(name, value)
	}
	token, expiry, err := (&Config{Region: "eu-west-1"}).signToken(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(string(token))
	signed, err := url.Parse(string(decoded))
	if err = errors.Join(decodeErr, err); err != nil {
		t.Fatal(err)
	}
	query := signed.Query()
	signature, date := query.Get("X-Amz-Signature"), query.Get("X-Amz-Date")
	scope := date[:8] + "/eu-west-1/kafka-cluster/aws4_request"
	if signed.Host != "kafka.eu-west-1.amazonaws.com" || query.Get("Action") != "kafka-cluster:Connect" ||
		query.Get("X-Amz-Credential") != "AKIDEXAMPLE/"+scope || !expiry.After(time.Now()) {
		t.Errorf("signed %s, until %v", decoded, expiry)
	}
	query.Del("X-Amz-Signature")
	query.Del("User-Agent")
	request := fmt.Appendf(nil, "GET\n/\n%s\nhost:%s\n\nhost\n%x", query.Encode(), signed.Host, sha256.Sum256(nil))
	key := []byte("AWS4static-test-key")
	for _, step := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256(request))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	if hex.EncodeToString(key) != signature {
		t.Errorf("the signature is %s, want %x", signature, key)
	}
}
