package trust

import (
	"fmt"
	"slices"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// A FollowedList is a pinned follow list, with the revision last accepted: one [[follow_lists]] block.
type FollowedList struct {
	Name   string      `toml:"name"`
	URL    string      `toml:"url"`
	Key    catalog.Key `toml:"pubkey"`
	Rev    uint64      `toml:"rev"`
	SHA256 string      `toml:"sha256"`
}

// Followed returns the followed list of that name, or nil.
func (c *Config) Followed(name string) *FollowedList {
	if i := slices.IndexFunc(c.FollowLists, func(l FollowedList) bool { return l.Name == name }); i >= 0 {
		return &c.FollowLists[i]
	}
	return nil
}

// Follow applies a list that was read from url and verified with key, and
// describes each change in a line. It touches only the subscriptions that this
// list added. [Config.Save] writes the result.
func (c *Config) Follow(list *catalog.FollowList, url string, key catalog.Key, allowKeyChange bool) ([]string, error) {
	pinned := c.Followed(list.Name)
	switch {
	case pinned == nil:
	case pinned.Key != key:
		return nil, fmt.Errorf("list %s is pinned to key %s; unfollow it to change that", list.Name, pinned.Key.ID())
	case list.Rev < pinned.Rev:
		return nil, fmt.Errorf("%w: the list is revision %d, and %d was already accepted", catalog.ErrRollback, list.Rev, pinned.Rev)
	case list.Rev == pinned.Rev && list.SHA256 != pinned.SHA256:
		return nil, fmt.Errorf("%w: another revision %d of the list was already accepted", catalog.ErrFork, list.Rev)
	}
	var changes []string
	note := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }
	subscriptions := slices.DeleteFunc(slices.Clone(c.Subscriptions), func(s Subscription) bool {
		dropped := s.FollowList == list.Name && !slices.ContainsFunc(list.Catalogs, func(f catalog.Followed) bool { return f.Name == s.Name })
		if dropped {
			note("remove   %s", s.Name)
		}
		return dropped
	})
	for _, f := range list.Catalogs {
		s := Subscription{Name: f.Name, Label: f.Label, Key: f.Key, StoreID: f.StoreID, BaseURL: f.BaseURL, FollowList: list.Name}
		i := slices.IndexFunc(subscriptions, func(s Subscription) bool { return s.Name == f.Name && s.FollowList == list.Name })
		switch old, err := c.Pin(f.Name); {
		case err != nil:
			note("add      %s (key %s) from %s", f.Name, f.Key.ID(), f.BaseURL)
			subscriptions = append(subscriptions, s)
		case i < 0 && old.Key == f.Key:
			note("keep     %s, which you already follow", f.Name)
		case i < 0:
			note("conflict %s: you pin key %s and the list has %s; left alone", f.Name, old.Key.ID(), f.Key.ID())
		case old.Key != f.Key && !allowKeyChange:
			return nil, fmt.Errorf("the list changes the key of %s from %s to %s, which needs --allow-key-change", f.Name, old.Key.ID(), f.Key.ID())
		default:
			s.ChainCheck, s.Priority = subscriptions[i].ChainCheck, subscriptions[i].Priority
			if err := s.Pin().Validate(); err != nil {
				return nil, fmt.Errorf("catalog %s: %w", f.Name, err)
			}
			if s != subscriptions[i] {
				note("update   %s (key %s) from %s, chain check %s", f.Name, f.Key.ID(), f.BaseURL, s.Pin().ChainCheck)
			}
			subscriptions[i] = s
		}
	}
	c.Subscriptions = subscriptions
	if accepted := (FollowedList{list.Name, url, key, list.Rev, list.SHA256}); pinned == nil {
		c.FollowLists = append(c.FollowLists, accepted)
	} else {
		*pinned = accepted
	}
	return changes, nil
}

// Unfollow drops a list and the subscriptions that it added. [Config.Save] writes the change.
func (c *Config) Unfollow(name string) error {
	if c.Followed(name) == nil {
		return fmt.Errorf("no list named %q is followed", name)
	}
	c.FollowLists = slices.DeleteFunc(c.FollowLists, func(l FollowedList) bool { return l.Name == name })
	c.Subscriptions = slices.DeleteFunc(c.Subscriptions, func(s Subscription) bool { return s.FollowList == name })
	return nil
}
