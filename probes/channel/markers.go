package channel

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// A Kind says what sort of party a marker points to.
type Kind int

// The kinds. Their numbers are the report's channel.tier.
const (
	Relay    Kind = 1 // a gateway or reseller
	Platform Kind = 2 // a vendor or a cloud
	Unnamed  Kind = 3
)

// A marker is what one party leaves on responses. All of it can be forged or stripped.
type marker struct {
	key, name string
	kind      Kind
	// headers and ids are prefixes of header names and of reply or tool-call ids.
	headers, ids []string
	// hosts are patterns for the party's own addresses, which TLS does vouch for.
	hosts []string
	cloud bool
}

// markers runs from the buyer's end of a chain to the model's.
var markers = []marker{
	{key: "Fastly", kind: Relay, headers: []string{"x-served-by"}},
	{key: "Cloudflare AI Gateway", kind: Relay, headers: []string{"cf-aig-"}, hosts: []string{"gateway.ai.cloudflare.com"}},
	{key: "Kong Gateway", kind: Relay, headers: []string{"x-kong-"}},
	{key: "Helicone", kind: Relay, headers: []string{"helicone-"}},
	{key: "Portkey", kind: Relay, headers: []string{"x-portkey-"}},
	{key: "New-API", kind: Relay, headers: []string{"x-new-api-version"}},
	{key: "One-API", kind: Relay, headers: []string{"x-oneapi-request-id"}},
	{key: "LiteLLM", kind: Relay, headers: []string{"x-litellm-"}},
	{key: "OpenRouter", kind: Relay, headers: []string{"x-generation-id"}, ids: []string{"gen-"}, hosts: []string{"openrouter.ai"}},
	{key: "Alibaba DashScope", kind: Relay, headers: []string{"x-dashscope-"}},
	{key: "aws-apigateway", name: "AWS API Gateway", kind: Platform, headers: []string{"x-amz-apigw-id", "apigw-requestid"}},
	{
		key: "azure-foundry", name: "Azure", kind: Platform, cloud: true, headers: []string{"apim-request-id"},
		hosts: []string{"*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"},
	},
	{
		key: "aws-bedrock", name: "AWS Bedrock", kind: Platform, cloud: true, headers: []string{"x-amzn-bedrock-"},
		ids: []string{"msg_bdrk_", "toolu_bdrk_"}, hosts: []string{"bedrock-runtime.*.amazonaws.com", "bedrock-mantle.*.api.aws"},
	},
	{
		key: "google-vertex", name: "Google Vertex AI", kind: Platform, cloud: true, headers: []string{"x-goog-"},
		ids: []string{"msg_vrtx_", "toolu_vrtx_"}, hosts: []string{"aiplatform.googleapis.com", "*-aiplatform.googleapis.com"},
	},
	{
		key: "anthropic-official", name: "Anthropic", kind: Platform, hosts: []string{"api.anthropic.com"},
		headers: []string{"anthropic-ratelimit-", "anthropic-priority-", "anthropic-fast-"},
	},
	{
		key: "openai-official", name: "OpenAI", kind: Platform, hosts: []string{"api.openai.com"},
		headers: []string{"openai-organization", "openai-processing-ms"},
	},
	{key: "google-official", name: "Google", kind: Platform, hosts: []string{"generativelanguage.googleapis.com"}},
	{key: "deepseek-official", name: "DeepSeek", kind: Platform, hosts: []string{"api.deepseek.com"}, headers: []string{"x-ds-trace-id"}},
	{key: "xai-official", name: "xAI", kind: Platform, hosts: []string{"api.x.ai"}},
	{key: "mistral-official", name: "Mistral", kind: Platform, hosts: []string{"api.mistral.ai"}, headers: []string{"mistral-correlation-id"}},
}

var (
	vendorHeaders = []string{
		"cf-ray", "request-id", "anthropic-ratelimit-requests-limit", "anthropic-ratelimit-tokens-limit",
		"openai-organization", "openai-processing-ms", "x-ratelimit-limit-requests",
	}
	forwardingHeaders = []string{"via", "forwarded", "x-forwarded-for", "x-forwarded-host"}
)

// hosted reports whether an address is the party's own. A star stands for one label.
func (m *marker) hosted(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" {
		return false
	}
	labels := func(host string) string { return strings.ReplaceAll(strings.ToLower(host), ".", "/") }
	return slices.ContainsFunc(m.hosts, func(pattern string) bool {
		ok, _ := path.Match(labels(pattern), labels(u.Hostname()))
		return ok
	})
}

// sign returns the first of the headers or ids that is the party's.
func (m *marker) sign(headers, ids []string) string {
	for _, prefix := range m.headers {
		if i := slices.IndexFunc(headers, func(h string) bool { return strings.HasPrefix(h, prefix) }); i >= 0 {
			return headers[i]
		}
	}
	for _, prefix := range m.ids {
		if slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, prefix) }) {
			return prefix + "…"
		}
	}
	return ""
}
