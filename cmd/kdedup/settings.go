package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"

	"github.com/kdedup/kdedup/pipeline/security"
)

// settings knows every name by which a command can be configured, so that any other is refused.
type settings struct {
	app *kong.Application
	// secrets are no longer in app.
	secrets []*kong.Flag
	// file is nil unless one has been read.
	file *configFile
}

// newSettings fills each field of type [security.Secret] from its variable, and withdraws its flag: other users can
// see a command line, and a config file gets committed. So to declare a secret, give a flags struct such a field.
func newSettings(app *kong.Application) *settings {
	s := &settings{app: app}
	for _, command := range app.Children {
		command.Flags = slices.DeleteFunc(command.Flags, func(flag *kong.Flag) bool {
			if flag.Target.Type() != reflect.TypeFor[security.Secret]() {
				return false
			}
			flag.Target.SetString(os.Getenv(flag.Envs[0]))
			s.secrets = append(s.secrets, flag)
			return true
		})
	}
	return s
}

// flags lists those of all commands. A name that several share comes several times.
func (s *settings) flags() (flags []*kong.Flag) {
	for _, command := range s.app.Children {
		flags = append(flags, command.Flags...)
	}
	return flags
}

// perCall reports whether a flag gives something up, and so must be typed each time. Those are tagged env:"-".
func perCall(flag *kong.Flag) bool { return len(flag.Envs) == 0 }

func variableOf(flag *kong.Flag) string {
	return envPrefix + "_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func findFlag(flags []*kong.Flag, name string) *kong.Flag {
	if i := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == name }); i >= 0 {
		return flags[i]
	}
	return nil
}

// refuseRepeatedFlags names each flag that takes one value and is on the command line more than once.
// A switch takes one if it is written as --json=false. kong would keep the last value and say nothing.
func refuseRepeatedFlags(parsed *kong.Context) error {
	times := map[*kong.Flag]int{}
	for _, step := range parsed.Path {
		times[step.Flag]++
	}
	var faults []error
	for _, flag := range parsed.Flags() {
		hasValue := func(arg string) bool { return strings.HasPrefix(arg, "--"+flag.Name+"=") }
		bareSwitch := flag.IsBool() && !slices.ContainsFunc(parsed.Args, hasValue)
		if times[flag] > 1 && !flag.IsCumulative() && !bareSwitch {
			faults = append(faults, fmt.Errorf("--%s is given %d times, but takes one value: keep one", flag.Name, times[flag]))
		}
	}
	return errors.Join(faults...)
}

// notOurs matches what Kubernetes sets for each Service whose name begins with kdedup, and the variable by which
// install scripts tend to pick a release.
var notOurs = regexp.MustCompile(`^\w*_(SERVICE_(HOST|PORT)\w*=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)|^KDEDUP_VERSION=`)

// dropEmptyVariables makes them count as unset, as templates of the kind NAME=${VALUE} intend.
func dropEmptyVariables() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, envPrefix+"_") {
			_ = os.Unsetenv(name) // it cannot fail on Unix
		}
	}
}

// checkEnvironment refuses a KDEDUP_ variable that no command reads. It shows no value, which may be a secret.
func (s *settings) checkEnvironment() error {
	var known []string
	flags := slices.Concat(s.app.Flags, s.flags(), s.secrets)
	for _, flag := range flags {
		known = append(known, flag.Envs...)
	}
	var faults []error
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, envPrefix+"_") || slices.Contains(known, name) || notOurs.MatchString(entry) {
			continue
		}
		if i := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return variableOf(flag) == name }); i >= 0 {
			faults = append(faults, fmt.Errorf("%s is not read from the environment: unset it, and pass --%s", name, flags[i].Name))
		} else {
			faults = append(faults, fmt.Errorf("unknown variable %s; the nearest is %s", name, nearest(name, known)))
		}
	}
	return errors.Join(faults...)
}

func nearest(name string, known []string) string {
	distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(to)) }
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}
