package spec

import "strings"

// DefaultGroup names the group of a run that is given no name.
func DefaultGroup(input, output string) string { return "kdedup-" + input + "-" + output }

// GroupOfLog is the inverse of [LogTopic].
func GroupOfLog(topic string) (group string, isLog bool) {
	return strings.CutSuffix(topic, LogTopic(""))
}
