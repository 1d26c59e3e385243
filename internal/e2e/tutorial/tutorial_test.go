package tutorial

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// endOfStep parts the steps' outputs.
const endOfStep = "--- end of step ---\n"

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// A hit's remaining time and its tier depend on how fast the machine is.
	hitDetails = regexp.MustCompile(`hit; ttl=\d+; detail=(memory|redis)`)
)

// step is a shell command, and the output that the page shows for it.
type step struct {
	command string
	output  string
}

func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	page := readFile(t, filepath.Join(rig.Root(), "docs", "tutorial.md"))
	steps := stepsOf(t, forAnyMachine(page))
	if !hitDetails.MatchString(fmt.Sprint(steps)) {
		t.Fatal("found no step that shows a hit")
	}

	outputs := runInOneShell(t, steps)
	for i, step := range steps {
		if i == len(outputs)-1 {
			t.Fatalf("the shell ended at\n$ %s\n%s", step.command, outputs[i])
		}
		got := hitDetails.ReplaceAllString(outputs[i], "hit")
		want := hitDetails.ReplaceAllString(step.output, "hit")
		if got != want {
			t.Errorf("$ %s\ngot:\n%swant:\n%s", step.command, outputs[i], step.output)
		}
	}
}

// forAnyMachine moves the page's servers to free ports, and gives a busy Redis time to answer.
func forAnyMachine(page string) string {
	changes := []string{"url redis://", "timeout 5s\n\t\turl redis://"}
	for _, port := range []string{"2019", "6390", "8080", "8081"} {
		_, free, _ := net.SplitHostPort(rig.FreeAddr())
		changes = append(changes, port, free)
	}
	return strings.NewReplacer(changes...).Replace(page)
}

// stepsOf turns each code block into what a reader would do with it.
func stepsOf(t *testing.T, page string) []step {
	var steps []step
	var caddyfile string
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		text := block[2]
		switch language := block[1]; language {
		case "sh":
			// The installation, which the rig and scripts/setup have done.
		case "json":
			steps = append(steps, save("db.json", text))
		case "caddyfile":
			caddyfile = text
			steps = append(steps, save("Caddyfile", caddyfile))
		case "diff":
			caddyfile = addLines(t, caddyfile, text)
			steps = append(steps, save("Caddyfile", caddyfile))
		case "console":
			steps = append(steps, commandsOf(text)...)
		default:
			t.Fatalf("cannot run a block of %q", language)
		}
	}
	return steps
}

func save(name, text string) step {
	return step{command: fmt.Sprintf("cat >%s <<'EOF'\n%sEOF", name, text)}
}

// addLines applies a diff that only adds.
func addLines(t *testing.T, file, diff string) string {
	var before, after strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before.WriteString(line[1:])
		}
		after.WriteString(line[1:])
	}
	if strings.Count(file, before.String()) != 1 {
		t.Fatalf("the diff does not fit one place in the Caddyfile:\n%s", diff)
	}
	return strings.Replace(file, before.String(), after.String(), 1)
}

func commandsOf(console string) []step {
	var steps []step
	for _, text := range strings.Split("\n"+strings.TrimSuffix(console, "\n"), "\n$ ")[1:] {
		command, output, _ := strings.Cut(text+"\n", "\n")
		steps = append(steps, step{command: command, output: output})
	}
	return steps
}

// runInOneShell returns the output of each step that succeeded, and then whatever followed.
func runInOneShell(t *testing.T, steps []step) []string {
	var script strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&script, "%s\nprintf %%s '%s'\n", step.command, endOfStep)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 4*rig.Patience)
	defer cancel()
	dir := t.TempDir()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", script.String())
	shell.Dir = dir
	shell.Env = append(os.Environ(), "PATH="+searchPath(t), "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.WaitDelay = time.Second // Servers that a failed step leaves behind hold the output open.

	output, err := shell.CombinedOutput()
	if err != nil && shell.Process != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // It fails only if no server is left.
	}
	if err != nil {
		caddyLog, _ := os.ReadFile(filepath.Join(dir, "caddy.log")) // Caddy may not have started.
		t.Errorf("the shell failed: %v\nCaddy's log:\n%s", err, caddyLog)
	}
	return strings.Split(string(output), endOfStep)
}

// searchPath has the programs under test, by the names that the page calls them.
func searchPath(t *testing.T) string {
	programs := map[string]string{
		"caddy":       rig.Binary(t),
		"json-server": filepath.Join(rig.Root(), "examples", "tutorial", "node_modules", ".bin", "json-server"),
	}
	if server := os.Getenv("REDIS_SERVER"); server != "" {
		programs["redis-server"] = server
	}
	dir := t.TempDir()
	for name, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			t.Fatalf("%v: run scripts/setup", err)
		}
		rig.Must(t, os.Symlink(path, filepath.Join(dir, name)))
	}
	return dir + string(os.PathListSeparator) + os.Getenv("PATH")
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(text)
}
