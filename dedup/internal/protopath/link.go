package protopath

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A registry takes the files under these for granted, and lists no reference to them.
var builtInPrefixes = []string{"google/protobuf/", "google/type/", "confluent/"}

// builtInTexts has the built-in types that may be part of an id, and that the protobuf module lacks.
// The types of the other built-in files stay unresolved, and are stepped over.
var builtInTexts = map[string]string{
	"confluent/type/decimal.proto": "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
	"google/type/date.proto":       "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
	"google/type/decimal.proto":    "package google.type; message Decimal { string value = 1; }",
	"google/type/money.proto":      "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
}

func wellKnown(name string) protoreflect.FileDescriptor {
	for _, file := range []protoreflect.FileDescriptor{
		durationpb.File_google_protobuf_duration_proto, structpb.File_google_protobuf_struct_proto,
		timestamppb.File_google_protobuf_timestamp_proto, wrapperspb.File_google_protobuf_wrappers_proto,
		descriptorpb.File_google_protobuf_descriptor_proto,
	} {
		if file.Path() == name {
			return file
		}
	}
	return nil
}

// linker is more lenient than a compiler: the registry has accepted the schema, and options and services do not matter here.
type linker struct {
	texts map[string]string
	begun map[string]bool
	files protoregistry.Files
}

func (l *linker) link(name, text string) (protoreflect.FileDescriptor, error) {
	described, err := describe(name, text)
	if err != nil {
		return nil, err
	}
	for _, imported := range described.Dependency {
		if err := l.load(imported); err != nil {
			return nil, err
		}
	}
	described.Name, described.Service, described.Extension = &name, nil, nil
	return protodesc.FileOptions{AllowUnresolvable: true}.New(described, &l.files)
}

func (l *linker) load(name string) (err error) {
	if l.begun[name] {
		return nil
	}
	l.begun[name] = true
	file := wellKnown(name)
	text, referenced := l.texts[name]
	switch {
	case file != nil:
	case referenced:
		file, err = l.link(name, text)
	case builtInTexts[name] != "":
		file, err = l.link(name, `syntax = "proto3"; `+builtInTexts[name])
	case slices.ContainsFunc(builtInPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
		return nil
	default:
		return fmt.Errorf("it imports %s, which is not among its references", name)
	}
	if err != nil {
		return err
	}
	return l.files.RegisterFile(file)
}

// describe reads a registry's two forms of a file: its source, or its descriptor in base64.
func describe(name, text string) (*descriptorpb.FileDescriptorProto, error) {
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil {
		described := new(descriptorpb.FileDescriptorProto)
		return described, proto.Unmarshal(serialized, described)
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	// Validation would refuse the map entries that Confluent's registry writes out as messages.
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	putImpliedLast(parsed.FileDescriptorProto().MessageType)
	_, err = options.InterpretUnlinkedOptions(parsed)
	return parsed.FileDescriptorProto(), err
}

// putImpliedLast moves the entry types that map fields imply, since message indexes count only what the source declares.
// Until options are interpreted, only those are marked as entries.
func putImpliedLast(messages []*descriptorpb.DescriptorProto) {
	var declared, implied []*descriptorpb.DescriptorProto
	for _, message := range messages {
		if putImpliedLast(message.NestedType); message.GetOptions().GetMapEntry() {
			implied = append(implied, message)
		} else {
			declared = append(declared, message)
		}
	}
	copy(messages, append(declared, implied...))
}
