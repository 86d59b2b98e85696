package main

import (
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `The script asks the kdedup on the PATH, so it stays right after an upgrade.

Examples:

  source <(kdedup completion bash)
  kdedup completion zsh > "${fpath[1]}/_kdedup"
  kdedup completion fish > ~/.config/fish/completions/kdedup.fish`
}

// The scripts are not kongplete's, which hold the binary's path and so cannot be shipped in an archive.
var completionScripts = map[string]string{
	"bash": "complete -o filenames -C kdedup kdedup\n",
	"zsh": `#compdef kdedup
_kdedup() {
  local -a found
  found=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" kdedup)"})
  compset -P '*='
  compadd -S '' -- ${(M)found:#*/}
  compadd -- ${found:#*/}
}
if [[ $funcstack[1] == _kdedup ]]; then _kdedup; else compdef _kdedup kdedup; fi
`,
	"fish": `function __kdedup_complete
  set -l flag (string match -r -- '^-[^=]*=' (commandline -ct))
  printf '%s\n' "$flag"(COMP_LINE=(commandline -cp) kdedup)
end
complete -c kdedup -f -a '(__kdedup_complete)'
`,
}

func (c *completionCommand) Run(con *console) error {
	_, err := io.WriteString(con.out, completionScripts[c.Shell])
	return err
}

// askedToComplete reports whether a shell is asking, by bash's protocol, and not running a command.
func askedToComplete(args []string) bool {
	return os.Getenv("COMP_LINE") != "" && (len(args) == 0 || strings.HasSuffix(args[0], "kdedup"))
}

// printCompletions takes a flag's possible values from its placeholder: FILE, DIR, or a|b.
func printCompletions(parser *kong.Kong) error {
	command, err := kongplete.Command(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
	if err != nil {
		return err
	}
	refineCompletions(command, parser.Model.Node)
	completer := complete.New(parser.Model.Name, command)
	completer.Out = parser.Stdout
	completer.Complete()
	return nil
}

func refineCompletions(command complete.Command, node *kong.Node) {
	for _, flag := range node.Flags {
		switch name := "--" + flag.Name; {
		case flag.PlaceHolder == "FILE":
			command.GlobalFlags[name] = complete.PredictFiles("*")
		case flag.PlaceHolder == "DIR":
			command.GlobalFlags[name] = complete.PredictDirs("*")
		case strings.Contains(flag.PlaceHolder, "|"):
			command.GlobalFlags[name] = complete.PredictSet(strings.Split(flag.PlaceHolder, "|")...)
		}
	}
	for _, child := range node.Children {
		refineCompletions(command.Sub[child.Name], child)
	}
}
