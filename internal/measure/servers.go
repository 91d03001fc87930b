package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"
)

// servers are the ones that scripts/real-models.sh starts.
type servers struct {
	Ollama   string `required:"" env:"LLM_VERIFY_TEST_OLLAMA" help:"Ollama's address."`
	LlamaCPP string `required:"" name:"llamacpp" env:"LLM_VERIFY_TEST_LLAMACPP" help:"llama.cpp's address."`
	Models   string `required:"" env:"LLM_VERIFY_TEST_MODELS" help:"The directory of the models."`
}

// sampler holds Ollama's defaults for a model.
type sampler struct {
	RepeatPenalty float64 `json:"repeat_penalty"`
	TopK          int     `json:"top_k"`
	MinP          float64 `json:"min_p"`
}

// withSampler makes Ollama serve a model under another name, with other defaults.
func (s *servers) withSampler(ctx context.Context, name, from string, defaults sampler) error {
	body, _ := json.Marshal(struct { // these types always encode
		Model      string  `json:"model"`
		From       string  `json:"from"`
		Parameters sampler `json:"parameters"`
		Stream     bool    `json:"stream"`
	}{name, from, defaults, false})
	_, err := post(ctx, s.Ollama+"/api/create", body)
	return err
}

// startLlamaCPP serves a model file on loopback until the context ends.
func (s *servers) startLlamaCPP(ctx context.Context, file string) (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	port := fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
	free.Close()
	server := exec.CommandContext(ctx, filepath.Join(s.Models, "llamacpp", "bin", "llama-server"),
		"--model", filepath.Join(s.Models, file), "--host", "127.0.0.1", "--port", port, "--threads", "1", "--ctx-size", "8192", "--offline")
	if err := server.Start(); err != nil {
		return "", err
	}
	address := "http://127.0.0.1:" + port
	for range 120 {
		if _, err = post(ctx, address+"/tokenize", []byte(`{"content":"ready"}`)); err == nil {
			break
		}
		time.Sleep(time.Second)
	}
	return address, err
}

func post(ctx context.Context, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = &refusal{response.StatusCode, reply}
	}
	return reply, err
}

type refusal struct {
	status int
	body   []byte
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.body) }
