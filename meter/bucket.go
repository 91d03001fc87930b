package meter

import "iter"

// A Bucket is one thing that can have its own price.
type Bucket string

// The buckets. Tokens are priced by the million and the last three by the thousand.
const (
	Input          Bucket = "input"
	InputAudio     Bucket = "input_audio"
	InputImage     Bucket = "input_image"
	InputVideo     Bucket = "input_video"
	CacheRead      Bucket = "cache_read"
	CacheReadAudio Bucket = "cache_read_audio"
	CacheReadImage Bucket = "cache_read_image"
	CacheReadVideo Bucket = "cache_read_video"
	CacheWrite     Bucket = "cache_write" // for five minutes
	CacheWrite1h   Bucket = "cache_write_1h"
	Output         Bucket = "output" // visible text
	Reasoning      Bucket = "reasoning"
	OutputAudio    Bucket = "output_audio"
	OutputImage    Bucket = "output_image"
	OutputVideo    Bucket = "output_video"
	WebSearches    Bucket = "web_searches"
	WebFetches     Bucket = "web_fetches"
	Requests       Bucket = "requests"
)

// broader returns the buckets whose price b takes when it has none, nearest
// first, and whether b is a bucket at all.
func (b Bucket) broader() (nearest [3]Bucket, ok bool) {
	switch b {
	case Input, Output, WebSearches, WebFetches, Requests:
	case InputAudio, InputImage, InputVideo, CacheRead, CacheWrite:
		nearest = [3]Bucket{Input}
	case CacheReadAudio:
		nearest = [3]Bucket{CacheRead, InputAudio, Input}
	case CacheReadImage:
		nearest = [3]Bucket{CacheRead, InputImage, Input}
	case CacheReadVideo:
		nearest = [3]Bucket{CacheRead, InputVideo, Input}
	case CacheWrite1h:
		nearest = [3]Bucket{CacheWrite, Input}
	case Reasoning, OutputAudio, OutputImage, OutputVideo:
		nearest = [3]Bucket{Output}
	default:
		return nearest, false
	}
	return nearest, true
}

// places is the power of ten of the quantity that b's price is for.
func (b Bucket) places() int32 {
	if b == WebSearches || b == WebFetches || b == Requests {
		return 3
	}
	return 6
}

// Buckets yields u as disjoint counts, leaving out the empty ones. Usage with
// any tokens is at least one request.
func (u Usage) Buckets() iter.Seq2[Bucket, int64] {
	return func(yield func(Bucket, int64) bool) {
		u := u
		if u.Prompt()+u.Output > 0 {
			u.Requests = max(1, u.Requests)
		}
		hour, reasoning := take(&u.CacheWrite, u.CacheWrite1h), take(&u.Output, u.Reasoning)
		in, cached, out := u.InputModes.within(u.Input), u.CacheModes.within(u.CacheRead), u.OutputModes.within(u.Output)
		for _, b := range [...]struct {
			bucket Bucket
			count  int64
		}{
			{Input, u.Input - in.sum()}, {InputAudio, in.Audio}, {InputImage, in.Image}, {InputVideo, in.Video},
			{CacheRead, u.CacheRead - cached.sum()}, {CacheReadAudio, cached.Audio}, {CacheReadImage, cached.Image}, {CacheReadVideo, cached.Video},
			{CacheWrite, u.CacheWrite}, {CacheWrite1h, hour},
			{Output, u.Output - out.sum()}, {Reasoning, reasoning}, {OutputAudio, out.Audio}, {OutputImage, out.Image}, {OutputVideo, out.Video},
			{WebSearches, u.WebSearches}, {WebFetches, u.WebFetches}, {Requests, u.Requests},
		} {
			if b.count > 0 && !yield(b.bucket, b.count) {
				return
			}
		}
	}
}

func (m Modes) sum() int64 { return m.Audio + m.Image + m.Video }

// Uncached returns u as it would have been with no cache, to show what the cache saved.
func (u Usage) Uncached() Usage {
	u.Input, u.InputModes = u.Prompt(), u.InputModes.plus(u.CacheModes, 1)
	u.CacheRead, u.CacheWrite, u.CacheWrite1h, u.CacheModes = 0, 0, 0, Modes{}
	return u
}
