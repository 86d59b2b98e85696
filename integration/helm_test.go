package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.yaml.in/yaml/v4"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/internal/fakekafka"
)

// manifest is what the tests read of the chart's objects, whatever their kind.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Claims   []manifest `yaml:"volumeClaimTemplates"`
		Template struct {
			Spec struct {
				Containers []podContainer
				Volumes    []struct {
					Name      string
					ConfigMap struct{ Name string } `yaml:"configMap"`
					Secret    struct {
						Name string `yaml:"secretName"`
					}
				}
			}
		}
	}
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  podProbe `yaml:"livenessProbe"`
	Readiness podProbe `yaml:"readinessProbe"`
}

type podProbe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func renderChart(t *testing.T, values string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil && os.Getenv("KAFKA_REQUIRED") == "" {
		t.Skip("needs helm")
	}
	check(t, declareInputs())
	helm := exec.CommandContext(t.Context(), "helm", "template", "orders", "../deploy/helm/kdedup", "--set", "image.repository=kdedup,image.tag=v1", "--values", "-")
	var complaint strings.Builder
	helm.Stdin, helm.Stderr = strings.NewReader(values), &complaint
	rendered, err := helm.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &complaint)
	}
	return rendered, nil
}

// pod does a kubelet's work for the chart's container, with a directory for each volume.
type pod struct {
	podContainer
	t       *testing.T
	command []string
	// claimed is the directory of the persistent volume.
	claimed string
}

func newPod(t *testing.T, values string, secrets map[string]map[string]string) *pod {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	rendered, err := renderChart(t, fmt.Sprintf("metrics: {port: %d, serviceMonitor: {enabled: true}}\n%s", port, values))
	check(t, errors.Join(err, listener.Close()))
	var objects []manifest
	check(t, yaml.Load(rendered, &objects, yaml.WithAllDocuments()))
	var set manifest
	configMaps := map[string]map[string]string{}
	for _, object := range objects {
		switch object.Kind {
		case "StatefulSet":
			set = object
		case "ConfigMap":
			configMaps[object.Metadata.Name] = object.Data
		}
	}

	root, spec := t.TempDir(), set.Spec.Template.Spec
	p := &pod{podContainer: spec.Containers[0], t: t, command: []string{"env"}}
	dirs, moves := map[string]string{}, []string{}
	for _, mount := range p.Mounts {
		dirs[mount.Name] = filepath.Join(root, mount.Path)
		moves = append(moves, mount.Path, dirs[mount.Name])
		check(t, os.MkdirAll(dirs[mount.Name], 0o700))
	}
	relocate := strings.NewReplacer(moves...).Replace
	for _, volume := range spec.Volumes {
		for _, files := range []map[string]string{configMaps[volume.ConfigMap.Name], secrets[volume.Secret.Name]} {
			for name, content := range files {
				check(t, os.WriteFile(filepath.Join(dirs[volume.Name], name), []byte(relocate(content)), 0o400))
			}
		}
	}
	p.claimed = dirs[set.Spec.Claims[0].Metadata.Name]
	for _, variable := range p.Env {
		from := variable.From.Secret
		p.command = append(p.command, variable.Name+"="+relocate(variable.Value)+secrets[from.Name][from.Key])
	}
	p.command = append(p.command, binaries.Checked)
	return p
}

func (p *pod) exec(args ...string) *process.Process {
	p.t.Helper()
	return launch(p.t, append(p.command, args...)...)
}

// start returns once both probes pass.
func (p *pod) start() *process.Process {
	p.t.Helper()
	member := p.exec(p.Args...)
	await.Until(p.t, "the probes to pass", func() error {
		if member.Exited() {
			p.t.Fatal("the container has exited")
		}
		return errors.Join(p.probe(p.Liveness), p.probe(p.Readiness))
	})
	return member
}

func (p *pod) probe(probe podProbe) error {
	for _, port := range p.Ports {
		if port.Name != probe.Get.Port {
			continue
		}
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port.Number, probe.Get.Path))
		if err != nil {
			return err
		}
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s gives %s: %s", probe.Get.Path, response.Status, bytes.TrimSpace(body))
		}
		return errors.Join(err, response.Body.Close())
	}
	return fmt.Errorf("the container has no port %q", probe.Get.Port)
}

func TestTheChartsPodDeduplicates(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	p := newPod(t, fmt.Sprintf("config: {brokers: [%q], input: %s, output: %s, id: ['json:id'], window: 7d, lanes: 1, json: true}",
		strings.Join(j.brokers, ","), j.input, j.output), nil)
	j.createInput(1, ids{0: "a b a"})
	member := p.start()
	j.awaitCaughtUp()
	p.exec("status").WantSuccess().WantPrinted(j.group)
	member.Stop()
	if saved, err := os.ReadDir(p.claimed); len(saved) == 0 {
		t.Errorf("the persistent volume holds no state (%v)", err)
	}

	j.send(ids{0: "b c"})
	member = p.start()
	j.awaitCaughtUp()
	if summary := member.Stop().Summary(); summary.Replayed != 0 || summary.Dropped != 1 {
		t.Errorf("the second pod reports %+v, want one copy dropped with no replay", summary)
	}
	j.wantOutput(ids{0: "a b c"})
	p.exec("verify", "--complete").WantSuccess()
}

func TestTheChartsSecretsReachTheBroker(t *testing.T) {
	t.Parallel()
	const config = "config: {brokers: %q, input: in, output: out, id: key, sasl: plain, sasl-without-tls: true, sasl-username: app"
	for name, rest := range map[string]string{
		"file":     ", sasl-password-file: /etc/kdedup-secrets/user/password}\nsecretMounts: [user]",
		"variable": "}\nenv: [{name: KDEDUP_SASL_PASSWORD, valueFrom: {secretKeyRef: {name: user, key: password}}}]",
	} {
		t.Run(name, func(t *testing.T) {
			fake, err := fakekafka.Start(kfake.NumBrokers(1), kfake.SeedTopics(1, "in"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", "hunter2"))
			check(t, err)
			t.Cleanup(fake.Close)
			newPod(t, fmt.Sprintf(config, fake.ListenAddrs()[0])+rest, map[string]map[string]string{"user": {"password": "hunter2"}}).start().Stop()
		})
	}
}

func TestTheChartUsesAStandbyWithSeveralReplicas(t *testing.T) {
	t.Parallel()
	const config = "config: {brokers: 'a:1', input: in, output: out, id: key"
	for values, want := range map[string]string{
		config + "}":              "standbys: 1",
		config + "}\nreplicas: 1": "",
		config + ", standbys: 0}": "standbys: 0",
		config + ", standbys: 2}": "standbys: 2",
	} {
		rendered, err := renderChart(t, values)
		check(t, err)
		if got := regexp.MustCompile(`standbys: .*`).Find(rendered); string(got) != want {
			t.Errorf("%s gives %q, want %q", values, got, want)
		}
	}
}

func TestTheChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	const config = "config: {brokers: 'a:1', input: in, output: out"
	for values, want := range map[string]string{
		config + "}":                            "config.id is required",
		config + ", id: key, sasl-password: x}": "secret in a ConfigMap",
		config + ", id: key, until-end: true}":  "remove config.until-end",
		config + ", id: key, group: 007}":       "group",
		config + ", id: key}\nreplicaCount: 3":  "replicaCount",
	} {
		if _, err := renderChart(t, values); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want an error with %q", values, err, want)
		}
	}
}
