package security

import (
	"fmt"
	"strings"
	"testing"
)

func TestARegistrysFaultsAreNamedAndItsSecretsAreNot(t *testing.T) {
	secure, plain := []Secret{"https://registry.example"}, []Secret{"http://registry.example"}
	for _, c := range []struct {
		want   string
		config Registry
	}{
		{"--registry-url is not", Registry{Token: "hunter2"}},
		{"goes together", Registry{URLs: secure, Password: "hunter2"}},
		{"keep one", Registry{URLs: secure, Username: "u", Password: "hunter2", Token: "t"}},
		{"keep one", Registry{URLs: secure, Token: "hunter2", TokenFile: "f"}},
		{"keep one", Registry{URLs: []Secret{"https://u:hunter2@registry.example"}, Token: "t"}},
		{`without "Bearer"`, Registry{URLs: secure, Token: "Bearer hunter2"}},
		{"on one line", Registry{URLs: secure, TokenFile: saved(t, "hunter2\nmore")}},
		{"--registry-auth-without-tls", Registry{URLs: plain, Token: "hunter2"}},
		{"--registry-auth-without-tls", Registry{URLs: []Secret{"http://u:hunter2@registry.example"}}},
		{"that is https", Registry{URLs: plain, CAFile: "f"}},
		{"--registry-tls-ca", Registry{URLs: secure, CAFile: saved(t, "text")}},
		{"must be like", Registry{URLs: []Secret{"registry.example:8081"}}},
		{"must be like", Registry{URLs: []Secret{"u:hunter2@registry.example"}}},
		{"percent-encoded", Registry{URLs: []Secret{"https://u:a/hunter2@registry.example"}}},
		{"percent-encoded", Registry{URLs: []Secret{"https://u:12/hunter2@registry.example"}}},
		{"percent-encoded", Registry{URLs: []Secret{"https://u:12#hunter2@registry.example"}}},
		{"percent-encoded", Registry{URLs: []Secret{"https://u:hunter2%zz@registry.example"}}},
	} {
		if got := fmt.Sprintf("%v; %+v", c.config.Check(), c.config); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("want an error with %q, got %s", c.want, got)
		}
	}
	for _, config := range []Registry{{}, {URLs: plain}, {URLs: plain, Token: "t", AuthWithoutTLS: true}, {URLs: []Secret{"http://u:p@localhost:8081/contexts/.a/"}}} {
		if err := config.Check(); err != nil {
			t.Error(err)
		}
	}
}
