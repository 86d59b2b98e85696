package jsonpath

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Path leads from a document to one value in it.
type Path []step

// step is an array's element or, if index is byName, an object's member.
type step struct {
	index int
	name  string // as it stands between the quotes in canonical JSON
}

const byName = -1

// Cut parses the path that text starts with, such as meta.id, items[0].sku or ["a.b"].c.
// The path ends with the text or at a comma, where rest then starts.
func Cut(text string) (p Path, rest string, err error) {
	if strings.HasPrefix(text, ".") || strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		return nil, "", errors.New(`a path starts with a member's name, as in meta.id; leave out the leading "$" or "."`)
	}
	for rest = text; len(p) == 0 || rest != "" && rest[0] != ','; {
		var s step
		switch {
		case strings.HasPrefix(rest, `["`):
			s, rest, err = cutQuotedName(rest)
		case strings.HasPrefix(rest, "["):
			s, rest, err = cutIndex(rest)
		case len(p) == 0:
			s, rest, err = cutBareName(rest)
		case rest[0] == '.':
			s, rest, err = cutBareName(rest[1:])
		default:
			err = fmt.Errorf(`want "." or "[" before %q; quote a name with unusual characters, as in ["a.b"]`, rest)
		}
		if err != nil {
			return nil, "", err
		}
		p = append(p, s)
	}
	return p, rest, nil
}

func cutBareName(text string) (step, string, error) {
	end := strings.IndexFunc(text+",", func(r rune) bool { return r < ' ' || strings.ContainsRune(`.[],"\`, r) })
	if end == 0 {
		return step{}, "", errors.New(`a member's name is missing; write a path such as meta.id, items[0].sku or ["a.b"].c`)
	}
	return step{byName, text[:end]}, text[end:], nil
}

func cutQuotedName(text string) (step, string, error) {
	quoted := []byte(text[1:])
	quoted = quoted[:stringLen(quoted)]
	rest, closed := strings.CutPrefix(text[1+len(quoted):], "]")
	if _, err := Validate(quoted); err != nil || !closed {
		return step{}, "", fmt.Errorf(`%s is not a JSON string in brackets, as in ["a.b"]`, text)
	}
	return memberStep(quoted[1 : len(quoted)-1]), rest, nil
}

func cutIndex(text string) (step, string, error) {
	digits, rest, closed := strings.Cut(text[1:], "]")
	index, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || !closed {
		return step{}, "", fmt.Errorf(`%s is neither an index, as in [0], nor a name in double quotes, as in ["a.b"]; `+
			`a shell keeps those only inside single quotes`, text)
	}
	return step{index: int(index)}, rest, nil
}

func memberStep(written []byte) step {
	return step{byName, string(appendCanonicalString(nil, written))}
}

// String returns the one spelling that all equivalent paths share.
func (p Path) String() string {
	var text strings.Builder
	for i, s := range p {
		switch {
		case s.index != byName:
			fmt.Fprintf(&text, "[%d]", s.index)
		case s.name == "" || s.name == "$" || strings.ContainsFunc(s.name, needsQuotes):
			text.WriteString(`["` + s.name + `"]`)
		case i > 0:
			text.WriteString("." + s.name)
		default:
			text.WriteString(s.name)
		}
	}
	return text.String()
}

// needsQuotes keeps to ASCII, so that a stored spelling does not depend on the Unicode version.
func needsQuotes(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-$@", r)
}

// List returns the path of the first array that p leads into, if there is one.
func (p Path) List() (list Path, found bool) {
	i := slices.IndexFunc(p, func(s step) bool { return s.index != byName })
	return p[:max(i, 0)], i >= 0
}

// Find returns the value at the path, or nil. Of two members with one name, the first counts.
func (p Path) Find(v Value) Value {
	for i := 0; i < len(p) && v != nil; i++ {
		v = p[i].find(v)
	}
	return v
}

func (s step) find(parent Value) Value {
	opener := byte('[')
	if s.index == byName {
		opener = '{'
	}
	if parent[0] != opener {
		return nil
	}
	index := 0
	for name, child := range parent.children() {
		if index == s.index || s.index == byName && s.isNamed(name) {
			return child
		}
		index++
	}
	return nil
}

func (s step) isNamed(written []byte) bool {
	if string(written) == s.name {
		return true
	}
	if bytes.IndexByte(written, '\\') < 0 {
		return false
	}
	var buf [128]byte
	return string(appendCanonicalString(buf[:0], written)) == s.name
}

// Leaves returns the paths of at most limit strings, numbers and booleans, shallowest first and no
// deeper than depth. It leaves out nulls and empty strings, and looks at an array's first element only.
func Leaves(root Value, limit, depth int) []Path {
	type node struct {
		path  Path
		value Value
	}
	var leaves []Path
	queue := []node{{nil, root}}
	for i := 0; i < len(queue) && len(leaves) < limit; i++ {
		path, v := queue[i].path, queue[i].value
		switch {
		case v.IsNull() || v.IsEmpty():
		case v[0] != '{' && v[0] != '[':
			if len(path) > 0 {
				leaves = append(leaves, path)
			}
		case len(path) == depth:
		case v[0] == '[':
			first := step{index: 0}
			queue = append(queue, node{append(slices.Clip(path), first), first.find(v)})
		default:
			named := map[step]bool{}
			for name, child := range v.children() {
				if len(queue) >= limit*limit {
					break // bounds the work on a very wide document
				}
				if s := memberStep(name); !named[s] {
					named[s] = true
					queue = append(queue, node{append(slices.Clip(path), s), child})
				}
			}
		}
	}
	return leaves
}
