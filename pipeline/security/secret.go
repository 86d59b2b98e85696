package security

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Secret is text that does not show when a Config is printed, logged or encoded.
type Secret string

// Format hides the secret from every verb of package fmt.
func (Secret) Format(out fmt.State, _ rune) { fmt.Fprint(out, "(secret)") }

// MarshalText hides it from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte("(secret)"), nil }

// readSecret returns the one line of a file or, if there is no path, the secret that was given.
func readSecret(given Secret, flag, path string) (string, error) {
	if path == "" {
		return string(given), nil
	}
	saved, err := readFile(flag, path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(saved))
	text = strings.TrimRight(text, "\r\n")
	if err != nil || text == "" || strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("%s %s must hold the secret on one line, and nothing else", flag, path)
	}
	return text, nil
}

// readFile leaves out the type of the cause, which would pass for a fault of the state directory.
func readFile(flag, path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", flag, err.Error())
	}
	return content, nil
}
