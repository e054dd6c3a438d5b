package references

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
)

// Graph has, for each stack that could be read, the stacks that it reads.
type Graph map[keys.Layout][]keys.Layout

// Survey reads every stack that can be found, but for some. It returns why any could not be.
func Survey(ctx context.Context, t *team.Team, use team.Use, except ...keys.Layout) (g Graph, unread []error, err error) {
	g = Graph{}
	var mu sync.Mutex
	skipped, err := t.Each(ctx, use, func(b team.Backend) error {
		listed, err := b.Catalog(ctx)
		if err != nil {
			return err
		}
		stacks := slices.DeleteFunc(listed.Stacks(), func(stack keys.Layout) bool { return !t.Belongs(stack, b) || slices.Contains(except, stack) })
		return parallel.Each(ctx, b.StacksAtOnce(), stacks, func(ctx context.Context, _ int, stack keys.Layout) error {
			names, err := listed.References(ctx, b.Stack(stack.Project, stack.Name))
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				g.add(stack, names)
			} else if !errors.Is(err, store.ErrNotFound) {
				unread = append(unread, fmt.Errorf("%s cannot be read: %w", stack.FullName(), err))
			}
			return nil
		})
	})
	return g, append(unread, skipped...), err
}

func (g Graph) add(consumer keys.Layout, names []string) {
	var producers []keys.Layout
	for _, name := range names {
		producers = append(producers, keys.Named(name, consumer.Project))
	}
	slices.SortFunc(producers, byName)
	g[consumer] = slices.Compact(producers)
}

func byName(a, b keys.Layout) int { return cmp.Compare(a.FullName(), b.FullName()) }

// Consumers returns the other stacks that read one.
func (g Graph) Consumers(producer keys.Layout) (consumers []keys.Layout) {
	for consumer, producers := range g {
		if consumer != producer && slices.Contains(producers, producer) {
			consumers = append(consumers, consumer)
		}
	}
	slices.SortFunc(consumers, byName)
	return consumers
}

// IsSeen is false for a stack that was not found, or could not be read.
func (g Graph) IsSeen(stack keys.Layout) bool {
	_, isSeen := g[stack]
	return isSeen
}

// Linked returns the stacks that read or are read.
func (g Graph) Linked() (stacks []keys.Layout) {
	for consumer, producers := range g {
		if len(producers) > 0 {
			stacks = append(append(stacks, consumer), producers...)
		}
	}
	slices.SortFunc(stacks, byName)
	return slices.Compact(stacks)
}

// Around keeps what a stack reads, however far up, and what reads it, however far down.
func (g Graph) Around(stack keys.Layout) Graph {
	kept := Graph{}
	for _, next := range []func(keys.Layout) []keys.Layout{g.Consumers, func(s keys.Layout) []keys.Layout { return g[s] }} {
		seen := map[keys.Layout]bool{}
		for queue := []keys.Layout{stack}; len(queue) > 0; queue = queue[1:] {
			if producers, isSeen := g[queue[0]]; isSeen && !seen[queue[0]] {
				seen[queue[0]], kept[queue[0]] = true, producers
				queue = append(queue, next(queue[0])...)
			}
		}
	}
	// Another producer of one of its consumers is shown, but not what that reads.
	for _, other := range kept.Linked() {
		if _, isSeen := g[other]; isSeen && kept[other] == nil {
			kept[other] = nil
		}
	}
	return kept
}

// Order puts each linked stack in a later wave than all that it reads. The rest are in a cycle, or read one.
func (g Graph) Order() (waves [][]keys.Layout, cyclic []keys.Layout) {
	for left := g.Linked(); ; {
		var wave, later []keys.Layout
		for _, stack := range left {
			if slices.ContainsFunc(g[stack], func(p keys.Layout) bool { return p != stack && slices.Contains(left, p) }) {
				later = append(later, stack)
			} else {
				wave = append(wave, stack)
			}
		}
		if len(wave) == 0 {
			return waves, later
		}
		waves, left = append(waves, wave), later
	}
}

// SeenConsumers returns those of a stack's consumers that can be found in a moment.
func SeenConsumers(ctx context.Context, t *team.Team, producer keys.Layout) []keys.Layout {
	ctx, cancel := context.WithTimeout(ctx, team.GlanceTimeout)
	defer cancel()
	g, _, _ := Survey(ctx, t, team.Glance, producer) // What could not be read names no consumer.
	return g.Consumers(producer)
}
