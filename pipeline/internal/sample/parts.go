package sample

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isWord reports whether text is readable and has no digit, so that it counts nothing: open, true or IN_PROGRESS.
func isWord(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return unicode.IsDigit(r) || !unicode.IsPrint(r)
	})
}

// quantity matches a small number, with or without words around it: -3, 21.5, v2 or 40%. A longer number may be a
// random id, or a time that arrives out of order.
var quantity = regexp.MustCompile(`^(?:(-?\d{1,6}(?:\.\d+)?)|\D+(\d{1,6}))\D*$`)

func parseQuantity(text string) (number float64, ok bool) {
	match := quantity.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(match[1]+match[2], 64)
	return number, err == nil
}

// falls reports whether every part in which two ids differ is a quantity that has gone down.
func falls(before, after []string) bool {
	for i := range before {
		if before[i] == after[i] {
			continue
		}
		from, wasQuantity := parseQuantity(before[i])
		to, isQuantity := parseQuantity(after[i])
		if !wasQuantity || !isQuantity || to >= from {
			return false
		}
	}
	return true
}
