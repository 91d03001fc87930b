package report_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

var schemaPath = filepath.Join("..", "docs", "report.schema.json")

type schemas = map[reflect.Type]*jsonschema.Schema

func enum[T any](to schemas, about string, values ...T) {
	s := &jsonschema.Schema{Type: "string", Description: about}
	for _, v := range values {
		s.Enum = append(s.Enum, v)
	}
	to[reflect.TypeFor[T]()] = s
}

func TestSchemaIsCurrent(t *testing.T) {
	types := schemas{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[uint64]():          {Type: "string", Pattern: `^[0-9]+$`, Description: "A string, since a double cannot hold 64 bits."},
		reflect.TypeFor[decimal.Decimal](): {Type: "string", Pattern: `^-?[0-9]+(\.[0-9]+)?$`, Description: "An exact amount."},
		reflect.TypeFor[json.Number]():     {Type: "number"},
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[probes.Plan]():     {Type: "object", Description: "What was decided before the first request. Only replay reads it, and its fields may change."},
		reflect.TypeFor[probes.Bytes](): {Description: "A body: its text, or base64 if it is not UTF-8.", OneOf: []*jsonschema.Schema{
			{Type: "string"}, {Type: "object", Required: []string{"base64"}, Properties: map[string]*jsonschema.Schema{"base64": {Type: "string"}}},
		}},
	}
	enum(types, "skip: does not apply. error: could not tell.", probes.Pass, probes.Warn, probes.Fail, probes.Skip, probes.Error)
	enum(types, "A proof is a confirmed contradiction, a statistic carries an e-value, and a hint never accuses.", probes.Proof, probes.Statistic, probes.Hint)
	enum(types, "A defect lowers the score. The others can fail a lane.", probes.Overcharge, probes.Substitution, probes.Altered, probes.Defect)
	enum(types, "What the model's identity rests on.", probes.OnNothing, probes.OnFloor, probes.OnPeers, probes.OnReference)
	enum(types, "", probes.Fast, probes.Balanced, probes.Forensic)
	enum(types, "", scoring.Pass, scoring.Watch, scoring.Fail, scoring.Inconclusive)
	enum(types, "Whether the lane is what it is sold as.", scoring.Authentic, scoring.AuthenticDegraded, scoring.ThirdParty, scoring.Suspicious, scoring.Counterfeit, scoring.Unknown)
	enum(types, "How replies reach the buyer.", scoring.Official, scoring.Cloud, scoring.Subscription, scoring.Proxy, scoring.Reconstructed, scoring.Undetermined)
	enum(types, "", evidence.Passed, evidence.Failed, evidence.NotChecked)
	enum(types, "", report.NewProblem, report.Untested, report.Eased, report.Fixed)

	s, err := jsonschema.For[report.Report](&jsonschema.ForOptions{TypeSchemas: types})
	must(t, err)
	allowMore(s)
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "llm-verify report"
	s.Description = "The result of auditing one lane. Fields may be added within a schema_version."
	s.Properties["schema_version"].Const = new(any(report.SchemaVersion))
	data, err := json.MarshalIndent(s, "", " ")
	must(t, err)
	testenv.Golden(t, schemaPath, string(data)+"\n")
}

// allowMore lets objects have fields that a later release adds.
func allowMore(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	allowMore(s.Items)
	allowMore(s.AdditionalProperties)
	for _, p := range s.Properties {
		allowMore(p)
	}
}

// TestReportsFitTheSchema uses a validator that shares no code with the generator.
func TestReportsFitTheSchema(t *testing.T) {
	compiler := validator.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(schemaPath)
	must(t, err)
	validate := func(data []byte) error {
		value, err := validator.UnmarshalJSON(bytes.NewReader(data))
		must(t, err)
		return schema.Validate(value)
	}
	for name, r := range samples(t) {
		if err := validate(written(t, r.WriteJSON)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	good := written(t, samples(t)["honest"].WriteJSON)
	for was, is := range map[string]string{`"outcome": "pass"`: `"outcome": "fine"`, `"seed": "7"`: `"seed": 7`, `"verdict":`: `"result":`} {
		if validate(bytes.Replace(good, []byte(was), []byte(is), 1)) == nil {
			t.Errorf("the schema accepts %s", is)
		}
	}
}
