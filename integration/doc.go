// Package integration holds the black-box tests: the kdedup binary against a broker, judged by an independent client.
// docs/testing.md says how the broker is chosen.
package integration
