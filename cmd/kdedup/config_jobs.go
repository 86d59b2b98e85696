package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"

	"github.com/kdedup/kdedup/pipeline"
)

const (
	jobsKey = "jobs"
	runName = "run"
)

var (
	// processWide are the settings of run that a job cannot have for itself.
	processWide = []string{"memory", "metrics-addr", "report-interval", "json", "until-end"}
	// neverInherited are those that are right for one job at most.
	neverInherited = []string{"group", "skip"}
)

// fileJob is one item of the file's list of jobs.
type fileJob struct {
	section string // which has its values
	node    *yaml.Node
}

func (f *configFile) runFlags() []*kong.Flag {
	return f.app.Children[slices.IndexFunc(f.app.Children, func(c *kong.Node) bool { return c.Name == runName })].Flags
}

func (f *configFile) readJobs(key, list *yaml.Node, within string) error {
	switch {
	case within != "":
		return f.fault(key, "jobs belongs at the top level, not in %s", within)
	case len(f.jobs) > 0:
		return f.fault(key, "jobs is set twice: make one list")
	case list.Kind != yaml.SequenceNode || len(list.Content) == 0:
		return f.fault(key, "want a list of jobs, each such as - {input: orders, output: orders-unique}")
	}
	var faults []error
	for i, item := range list.Content {
		job := fileJob{section: fmt.Sprint("job ", i+1), node: item}
		f.jobs = append(f.jobs, job)
		faults = append(faults, f.readSection(dealias(item), job.section, f.runFlags()))
	}
	return errors.Join(faults...)
}

// checkJobs refuses the settings that are on the wrong level of a file with jobs.
func (f *configFile) checkJobs() error {
	if len(f.jobs) == 0 {
		return nil
	}
	var faults []error
	for _, job := range f.jobs {
		for _, name := range processWide {
			if value := f.values[place{job.section, name}]; value != nil {
				faults = append(faults, f.fault(value, "%s is for the whole process, not for %s: move it to the top level", name, job.section))
			}
		}
	}
	for _, name := range neverInherited {
		if value := cmp.Or(f.values[place{runName, name}], f.values[place{"", name}]); value != nil {
			faults = append(faults, f.fault(value, "%s cannot be for all jobs: move it into the job that it is for", name))
		}
	}
	return errors.Join(faults...)
}

// setting returns a job's value of a flag that takes a text, as a run with no flags would have it.
func (f *configFile) setting(job fileJob, name string) string {
	if own := f.values[place{job.section, name}]; own != nil {
		return own.Value
	}
	inherited := cmp.Or(f.values[place{runName, name}], f.values[place{"", name}], new(yaml.Node))
	return cmp.Or(os.Getenv(variableOf(findFlag(f.runFlags(), name))), inherited.Value)
}

func (f *configFile) groupOf(job fileJob) string {
	if own := f.values[place{job.section, "group"}]; own != nil {
		return own.Value
	}
	return pipeline.DefaultGroup(f.setting(job, "input"), f.setting(job, "output"))
}

func (f *configFile) groupsOf(jobs []fileJob) (groups []string) {
	for _, job := range jobs {
		groups = append(groups, f.groupOf(job))
	}
	return groups
}

// pickJob finds the job that a command is about: by its group, or else by its topics. A command that names a group
// or a topic of no job gets the top level's settings, so a job that has left the file can still be deleted.
func (f *configFile) pickJob(parsed *kong.Context) error {
	command := parsed.Selected()
	if len(f.jobs) == 0 || findFlag(command.Flags, "brokers") == nil {
		return nil
	}
	given := func(name string) string {
		flag := findFlag(command.Flags, name)
		if flag == nil {
			return ""
		}
		text, _ := parsed.FlagValue(flag).(string)
		return text
	}
	groups := f.groupsOf(f.jobs)
	group, input, output := cmp.Or(given("group"), os.Getenv(envPrefix+"_GROUP")), given("input"), given("output")
	at := slices.Index(groups, group)
	switch {
	case at >= 0:
		f.picked = &f.jobs[at]
		return nil
	case command.Name == runName && group != "":
		return fmt.Errorf("no job of %s has the group %q; the nearest is %q", f.path, group, nearest(group, groups))
	case command.Name == runName:
		for _, flag := range command.Flags {
			flag.Required = false // eachJob asks that of every job
		}
		return nil
	case group != "" && input == "" && output == "":
		return nil
	}
	matching := slices.DeleteFunc(slices.Clone(f.jobs), func(job fileJob) bool {
		return (input != "" && input != f.setting(job, "input")) || (output != "" && output != f.setting(job, "output"))
	})
	if len(matching) == 1 {
		f.picked = &matching[0]
	} else if len(matching) > 1 {
		how := "--group"
		if findFlag(command.Flags, "group") == nil {
			how = "--input, or its group with " + envPrefix + "_GROUP"
		}
		return fmt.Errorf("%s is for one job of %s: pick it with %s\nthe groups are %s",
			command.Name, f.path, how, strings.Join(f.groupsOf(matching), ", "))
	}
	return nil
}

// eachJob returns the settings of every job that is to run. c is the parser's own, with what they inherit.
func (f *configFile) eachJob(c *runCommand) ([]runCommand, error) {
	if f.picked != nil {
		return []runCommand{*c}, c.checkIntervals()
	}
	if len(c.Skip) > 0 {
		return nil, fmt.Errorf("--skip would pass over input of every job: put it into one job of %s, or pick that with --group", f.path)
	}
	inherited := *c
	var jobs []runCommand
	var faults []error
	for _, job := range f.jobs {
		for _, flag := range f.runFlags() {
			faults = append(faults, f.apply(job, flag))
		}
		if err := c.checkIntervals(); err != nil {
			faults = append(faults, f.fault(job.node, "%s: %v", job.section, err))
		}
		jobs = append(jobs, *c)
		*c = inherited
	}
	return jobs, errors.Join(faults...)
}

// apply gives a flag the job's own value, if it has one.
func (f *configFile) apply(job fileJob, flag *kong.Flag) error {
	node := f.values[place{job.section, flag.Name}]
	if node == nil && flag.Tag.Required && flag.Target.IsZero() {
		return f.fault(job.node, "%s has no %s: give one there, or at the top level", job.section, flag.Name)
	} else if node == nil {
		return nil
	}
	value, err := f.value(flag, node)
	if err != nil {
		return fmt.Errorf("%s of %s: %w", flag.Name, job.section, err)
	}
	flag.Target.SetZero() // a list would be added to
	return flag.Parse(kong.Scan().PushTyped(value, kong.FlagValueToken), flag.Target)
}
