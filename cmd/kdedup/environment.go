package main

import (
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/kdedup/kdedup/pipeline/security"
)

// takeSecrets fills each field of type [security.Secret] from its variable, and withdraws its flag: other users can
// see a command line, and a config file gets committed. So to declare a secret, give a flags struct such a field.
// It returns the flags that it withdrew.
func takeSecrets(app *kong.Application) (secrets []*kong.Flag) {
	for _, command := range app.Children {
		command.Flags = slices.DeleteFunc(command.Flags, func(flag *kong.Flag) bool {
			if flag.Target.Type() != reflect.TypeFor[security.Secret]() {
				return false
			}
			flag.Target.SetString(os.Getenv(flag.Envs[0]))
			secrets = append(secrets, flag)
			return true
		})
	}
	return secrets
}
