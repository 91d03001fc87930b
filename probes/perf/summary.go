// Package perf times a lane. Speed is only ever a hint: distance, load and
// hidden reasoning all slow an honest lane.
package perf

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// A Summary holds the timings of the streams that were sent alone. Its lists are sorted.
type Summary struct {
	Samples    int       `json:"samples"`
	TTFT       []float64 `json:"ttft_ms"`
	Latency    []float64 `json:"latency_ms"`
	TPS        []float64 `json:"tps"`
	TTFTP50    float64   `json:"ttft_p50"`
	TTFTP95    float64   `json:"ttft_p95"`
	LatencyP50 float64   `json:"latency_p50"`
	LatencyP95 float64   `json:"latency_p95"`
	TPSMean    float64   `json:"tps_mean"`
	LatencyCV  float64   `json:"latency_cv"`
	// Streams shows how each reply arrived.
	Streams []Trace `json:"streams,omitempty"`
}

// A Trace is the arrival of one stream's visible text.
type Trace struct {
	Exchange string  `json:"exchange"`
	Chunks   []Chunk `json:"chunks"`
}

// A Chunk says how many bytes of text had arrived by a time after the request.
type Chunk struct {
	MS    float64 `json:"ms"`
	Bytes int     `json:"bytes"`
}

// A generation speed needs this many separate arrivals over this long;
// otherwise it measures a buffer being emptied.
const (
	fewestChunks = 4
	shortestMS   = 20
)

// Summarise times the streams. It times the first content, not the first
// byte, since a lane can send keep-alives before it has anything to say.
func Summarise(c *probes.Case) Summary {
	s := Summary{TTFT: []float64{}, Latency: []float64{}, TPS: []float64{}}
	live := !buffered(c)
	for _, x := range c.AskAll(ask.Timed(c.Plan)...) {
		chunks := Arrivals(x)
		if len(chunks) == 0 {
			continue
		}
		s.Samples++
		s.Streams = append(s.Streams, Trace{Exchange: x.Step, Chunks: chunks})
		first, last := chunks[0], chunks[len(chunks)-1]
		s.TTFT = append(s.TTFT, first.MS)
		s.Latency = append(s.Latency, ms(x.Last().Duration()))
		if len(chunks) >= fewestChunks && last.MS-first.MS >= shortestMS && live {
			// Our own estimate, since a padded count would make the lane look fast.
			tokens := float64(meter.EstimateText(x.Reply().Text)) * float64(last.Bytes-first.Bytes) / float64(last.Bytes)
			s.TPS = append(s.TPS, tenth(tokens*1000/(last.MS-first.MS)))
		}
	}
	slices.Sort(s.TTFT)
	slices.Sort(s.Latency)
	slices.Sort(s.TPS)
	if s.Samples > 0 {
		s.TTFTP50, s.TTFTP95 = quantile(0.5, s.TTFT), quantile(0.95, s.TTFT)
		s.LatencyP50, s.LatencyP95 = quantile(0.5, s.Latency), quantile(0.95, s.Latency)
	}
	if len(s.TPS) > 0 {
		s.TPSMean = tenth(stat.Mean(s.TPS, nil))
	}
	if mean, deviation := stat.MeanStdDev(s.Latency, nil); s.Samples > 1 && mean > 0 {
		s.LatencyCV = math.Round(deviation/mean*1000) / 1000
	}
	return s
}

// Arrivals returns when the text of a completed stream arrived, one chunk for each moment.
func Arrivals(x *probes.Exchange) []Chunk {
	if !x.Completed() || x.Reply().Stream == nil {
		return nil
	}
	var chunks []Chunk
	total := 0
	for _, d := range x.Reply().Stream.Deltas {
		if d.Kind != wire.DeltaText || d.Size == 0 {
			continue
		}
		total += d.Size
		at := ms(x.Last().ArrivalOf(d.End))
		if n := len(chunks); n > 0 && chunks[n-1].MS == at {
			chunks = chunks[:n-1]
		}
		chunks = append(chunks, Chunk{MS: at, Bytes: total})
	}
	return chunks
}

func quantile(p float64, sorted []float64) float64 {
	return stat.Quantile(p, stat.Empirical, sorted, nil)
}

func ms(d time.Duration) float64 { return tenth(float64(d) / float64(time.Millisecond)) }

func tenth(x float64) float64 { return math.Round(x*10) / 10 }

// timed returns a probe that judges the summary, if there is one.
func timed(p probes.Probe, judge func(*probes.Case, Summary) probes.Finding) probes.Probe {
	p.Version, p.Step, p.Group, p.Model, p.Turbo = 1, "perf", probes.Perf, true, true
	p.Bound = ask.Bound(ask.Timeds)
	p.Examine = func(c *probes.Case) probes.Finding {
		if s := Summarise(c); s.Samples > 0 {
			return judge(c, s)
		}
		x := c.Ask(ask.Timed(c.Plan)[0])
		if x.Completed() || x.Unsupported() {
			return c.Skip("There was no streamed text to time.")
		}
		return c.Untested(x)
	}
	return p
}
