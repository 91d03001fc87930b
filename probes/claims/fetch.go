package claims

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/probes"
)

// evidenceSteps begins the id of each step that laneFetch makes.
const evidenceSteps = "evidence/"

// laneRoot stands for the lane where a whole URL is needed. Nothing dials it.
const laneRoot = "http://lane"

// laneFetch returns a Fetch that takes a path, alone or after laneRoot, and turns
// it into a step with no credential. Probes that ask for one document share it.
func laneFetch(c *probes.Case) evidence.Fetch {
	return func(_ context.Context, req evidence.Request) (*evidence.Response, error) {
		step := evidenceStep(c, strings.TrimPrefix(req.URL, laneRoot))
		step.Body = string(req.Body)
		return fetchStep(c, step)
	}
}

// fetchStep sends a step, and returns its answer as a Fetch would.
func fetchStep(c *probes.Case, step probes.Step) (*evidence.Response, error) {
	x := c.Ask(step)
	switch last := x.Last(); {
	case last.Failure != "":
		return nil, errors.New(c.Trouble(x))
	case last.Masked:
		return nil, errors.New(c.Say("the answer held the credential, and was changed to hide it"))
	case last.Duration() > antseed.Timeout:
		return nil, errors.New(c.Say("no whole reply came within %.0f s", antseed.Timeout.Seconds()))
	case last.Status/100 == 3:
		return &evidence.Response{Status: last.Status}, nil // without its Location, so that it is not followed
	default:
		return &evidence.Response{Status: last.Status, Header: last.Header, Body: last.Body, Certificate: last.Certificate}, nil
	}
}

func evidenceStep(c *probes.Case, path string) probes.Step {
	id, query, _ := strings.Cut(strings.TrimPrefix(path, "/"), "?")
	if strings.HasPrefix(query, "nonce=") {
		id += "/fresh"
	}
	root, _ := evidence.Root(c.Address) // the run has already parsed it
	return probes.Step{
		ID: evidenceSteps + strings.TrimSuffix(id, "/"), Purpose: "Signed evidence that the lane may publish.",
		Path: pathOf(root) + path, Anonymous: true, Refusable: true, Handshake: strings.HasPrefix(id, "attest"),
	}
}

// nonce is unpredictable to a seller who does not know the seed, and tells it
// nothing of the seed. The time keeps it fresh when a seed is used again.
func nonce(c *probes.Case, name string) [32]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s %d %d", name, c.Seed, c.Started.Unix()))
}

// reservations gives the reason for each check that did not plainly pass.
func reservations(c *probes.Case, checks evidence.Checks) (details []string) {
	for _, check := range checks.In(c.Phrases) {
		if check.Outcome != evidence.Passed || check.Warning {
			details = append(details, c.Say("%s: %s", check.Title(c.Phrases), probes.Excerpt(check.Why)))
		}
	}
	return details
}
