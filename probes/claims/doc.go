// Package claims holds the probes of signed evidence that a lane publishes
// about itself. Publishing is optional, so each is neutral, and skips a lane
// that has no such evidence at the cost of one GET at most.
//
// The formats and their rules are in the packages below evidence. These probes
// record what those fetch as exchanges, so that a report replays offline.
package claims
