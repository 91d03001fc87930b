// Package suite lists the built-in probes, and selects from a list.
package suite

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/agent"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/probes/channel"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/consistency"
	"github.com/llmverify/llm-verify/probes/contract"
	"github.com/llmverify/llm-verify/probes/identity"
	"github.com/llmverify/llm-verify/probes/perf"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/probes/stream"
)

// All returns the built-in probes in the order that they are planned and reported.
func All() []probes.Probe {
	return []probes.Probe{
		contract.Preflight,
		contract.Catalog,
		contract.Schema,
		contract.ModelEcho,
		contract.MissingVersion,
		contract.MissingAuth,
		contract.InvalidModel,
		contract.ErrorEnvelope,
		contract.StopReason,
		contract.MaxTokens,
		contract.StopSequence,
		contract.SystemAdherence,
		contract.ReplySafety,
		contract.FalseSuccess,
		agent.Tools,
		agent.Arguments,
		agent.Images,
		agent.Format,
		agent.Effort,
		agent.Sampling,
		agent.Context,
		agent.Upstream,

		stream.Format,
		stream.Body,
		stream.Usage,
		stream.Characters,
		agent.ToolDeltas,
		perf.Buffering,

		billing.TokenRecount,
		billing.InputInflation,
		billing.OutputInflation,
		billing.StreamCount,
		billing.ToolCount,
		billing.CacheCount,
		billing.CacheUse,
		billing.ReasoningCount,
		billing.ImageCount,
		agent.ContextBilling,
		billing.UsagePresent,
		billing.CostRatio,
		billing.Ledger,
		billing.HiddenPrompt,
		billing.WrapperMarker,

		identity.SelfID,
		identity.MetaCreator,
		identity.ContextClaim,
		identity.CutoffClaim,
		identity.WorldKnowledge,
		identity.Capability,
		identity.TierEstimate,
		identity.Verbosity,
		identity.Fingerprint,
		identity.RefusedParameters,
		identity.ThinkingSignature,
		identity.SignatureReplay,
		reference.Probe(reference.Options{}),

		consistency.SignatureDrift,
		consistency.CacheReplay,
		consistency.SimilarCache,
		consistency.IDUnique,

		perf.TTFT,
		perf.Latency,
		perf.TPS,
		perf.Jitter,

		channel.Signature,
		channel.OfficialHeaders,
		channel.MultiHop,

		claims.TensorseedClaim,
		claims.TensorseedChallenges,
		claims.TensorseedReplies,
		claims.TensorseedTier,
		claims.Receipts,
		claims.ReceiptCharges,
		claims.Attestation,
		claims.WeightsDigest,
	}
}
