package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
)

const maxConfigBytes = 1 << 20

// configFile is a YAML mapping from flags' names to values. A command's name opens a section for that command alone.
// Values are taken as written, and parsed as a flag's are, so a topic named 007 or no stays that.
type configFile struct {
	*settings
	path   string
	values map[place]*yaml.Node
	jobs   []fileJob
	// picked is the job that the command is about, if it is about one.
	picked *fileJob
}

// place has no command for a setting that all share. A job's section stands in for a command.
type place struct{ command, flag string }

func (s *settings) readConfig(path string) (*configFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	} else if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("--config %s is over %d MiB, too big for a file of settings", path, maxConfigBytes>>20)
	}
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, fmt.Errorf("%s is not valid YAML: %w\nwrite it in UTF-8, with a NAME: VALUE on each line, and indent with spaces", path, err)
	}
	f := &configFile{settings: s, path: path, values: map[place]*yaml.Node{}}
	var faults []error
	for _, document := range documents {
		for _, top := range document.Content {
			faults = append(faults, f.readSection(top, "", s.flags()))
		}
	}
	return f, errors.Join(append(faults, f.checkJobs())...)
}

func (f *configFile) fault(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, at.Line, fmt.Sprintf(format, args...))
}

// readSection checks names whichever command is run, so that a misspelling shows at the file's first use.
func (f *configFile) readSection(section *yaml.Node, command string, flags []*kong.Flag) error {
	if isNull(section) {
		return nil
	} else if section.Kind != yaml.MappingNode {
		return f.fault(section, "want a NAME: VALUE on each line, such as window: 24h")
	}
	var faults []error
	for pair := range slices.Chunk(section.Content, 2) {
		key, value := pair[0], dealias(pair[1])
		name := key.Value
		flag, secret := findFlag(flags, name), findFlag(f.secrets, name)
		verb := slices.IndexFunc(f.app.Children, func(c *kong.Node) bool { return c.Name == name })
		var err error
		switch earlier := f.values[place{command, name}]; {
		case verb >= 0 && command == "":
			err = f.readSection(value, name, f.app.Children[verb].Flags)
		case name == jobsKey:
			err = f.readJobs(key, value, command)
		case secret != nil:
			err = f.fault(key, "%s is a secret, and does not belong in this file: set %s, or give %s-file", name, variableOf(secret), name)
		case flag == nil && findFlag(f.flags(), name) != nil:
			err = f.fault(key, "%s has no setting %q", command, name)
		case flag == nil:
			err = f.fault(key, "unknown setting %q; the nearest is %q", name, nearest(name, f.names(command == "")))
		case perCall(flag):
			err = f.fault(key, "%s is not read from a file: pass --%s", name, name)
		case earlier != nil && !flag.IsSlice():
			err = f.fault(key, "%s is set on line %d too: keep one", name, earlier.Line)
		case earlier != nil:
			err = f.fault(key, "%s is set on line %d too: keep one, or make a list of its values", name, earlier.Line)
		default:
			f.values[place{command, name}] = value
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

func (f *configFile) names(withCommands bool) (names []string) {
	if withCommands {
		names = append(names, jobsKey)
	}
	for _, command := range f.app.Children {
		if withCommands {
			names = append(names, command.Name)
		}
		for _, flag := range command.Flags {
			names = append(names, flag.Name)
		}
	}
	return names
}

// resolve gives kong the value of a flag that is not on the command line. kong would rank it above the environment.
func (f *configFile) resolve(_ *kong.Context, parent *kong.Path, flag *kong.Flag) (any, error) {
	shared := !flag.Tag.Has("unshared") // which marks one that means something else to another command
	if f.picked != nil && shared {
		if value := f.values[place{f.picked.section, flag.Name}]; value != nil {
			return f.value(flag, value)
		}
		if flag.Name == "group" && flag.Required {
			return f.groupOf(*f.picked), nil
		}
	}
	value := f.values[place{parent.Node().Name, flag.Name}]
	if value == nil && shared {
		value = f.values[place{"", flag.Name}]
	}
	if value == nil || perCall(flag) || os.Getenv(flag.Envs[0]) != "" {
		return nil, nil
	}
	return f.value(flag, value)
}

// value returns a text, or a list of them, as kong takes it.
func (f *configFile) value(flag *kong.Flag, value *yaml.Node) (any, error) {
	if value.Kind != yaml.SequenceNode || !flag.IsSlice() {
		return f.text(flag, value)
	}
	var list []any
	for _, item := range value.Content {
		text, err := f.text(flag, dealias(item))
		if err != nil {
			return nil, err
		}
		for _, part := range kong.SplitEscaped(text, flag.Tag.Sep) {
			list = append(list, part)
		}
	}
	return list, nil
}

// text tries a value on its flag, so that a refusal can name the line.
func (f *configFile) text(flag *kong.Flag, value *yaml.Node) (string, error) {
	switch {
	case isNull(value):
		return "", f.fault(value, "it has no value: give one, or remove the line")
	case value.Kind != yaml.ScalarNode:
		return "", f.fault(value, "want one value; quote it if it begins with [ or {, or holds a colon and a space")
	}
	text := value.Value
	if home, err := os.UserHomeDir(); err == nil && takesPath(flag) && strings.HasPrefix(text, "~/") { // as a shell would have done
		text = home + text[1:]
	}
	scanner := kong.ScanAsType(kong.FlagValueToken, text)
	if err := flag.Parse(scanner, reflect.New(flag.Target.Type()).Elem()); err != nil {
		return "", f.fault(value, "%v", errors.Unwrap(err))
	}
	return text, nil
}

func takesPath(flag *kong.Flag) bool { return flag.PlaceHolder == "FILE" || flag.PlaceHolder == "DIR" }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
