package wire

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// EncodeCountRequest returns r as a body for [CountTokens], without the
// settings that the route refuses. For Chat it is a Responses body.
func EncodeCountRequest(d Dialect, r *Request) ([]byte, error) {
	if d == Chat {
		d = Responses
	}
	prompt := *r
	for _, p := range []Param{ParamTemperature, ParamTopP, ParamStop, ParamStream, ParamLogprobs} {
		prompt = prompt.Without(p)
	}
	body, err := EncodeRequest(d, &prompt)
	if err != nil {
		return nil, err
	}
	if d == Gemini {
		if body, err = sjson.SetBytes(body, "model", "models/"+strings.TrimPrefix(r.Model, "models/")); err != nil {
			return nil, err
		}
		return marshal(map[string]json.RawMessage{"generateContentRequest": body})
	}
	for _, name := range []string{"max_tokens", "max_output_tokens", "store", "stream"} {
		if body, err = sjson.DeleteBytes(body, name); err != nil {
			return nil, err
		}
	}
	return body, nil
}

// ParseCount returns the figure in a reply from [CountTokens].
func ParseCount(body []byte) (int64, bool) {
	var c Count
	c.prefer(gjson.GetBytes(body, "input_tokens"))
	c.prefer(gjson.GetBytes(body, "totalTokens"))
	return c.N, c.Set && c.N >= 0
}
