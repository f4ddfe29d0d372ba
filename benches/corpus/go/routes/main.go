// Routes plans trips across a city grid with A*, on maps, a heap and two goroutines.
// The work is the number of trips.
package main

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"corpus/guest"
)

const (
	citySide  = 64
	tripReach = 4
	leastToll = 4
)

type corner struct{ x, y int }

type trip struct{ from, to corner }

type candidate struct {
	at             corner
	cost, estimate int
}

type frontier []candidate

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].estimate < f[j].estimate }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(item any)     { *f = append(*f, item.(candidate)) }
func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

func toll(at corner) int {
	return leastToll + (at.x*at.x*7+at.y*13+at.x*at.y)&7
}

func distance(a, b corner) int {
	return max(a.x-b.x, b.x-a.x) + max(a.y-b.y, b.y-a.y)
}

// plan returns the cheapest path, from its end backwards.
func plan(t trip) (path []corner) {
	costs := map[corner]int{t.from: 0}
	cameFrom := map[corner]corner{}
	open := &frontier{{at: t.from}}
	for best := heap.Pop(open).(candidate); best.at != t.to; best = heap.Pop(open).(candidate) {
		for _, step := range []corner{{1, 0}, {-1, 0}, {0, 1}, {0, -1}} {
			next := corner{best.at.x + step.x, best.at.y + step.y}
			cost := best.cost + toll(next)
			if known, seen := costs[next]; !seen || cost < known {
				costs[next], cameFrom[next] = cost, best.at
				heap.Push(open, candidate{next, cost, cost + leastToll*distance(next, t.to)})
			}
		}
	}
	for at := t.to; at != t.from; at = cameFrom[at] {
		path = append(path, at)
	}
	return path
}

func run(work int) {
	trips := make(chan trip, 16)
	go func() {
		defer close(trips)
		offset := func() int { return guest.Below(2*tripReach+1) - tripReach }
		for range work {
			from := corner{guest.Below(citySide), guest.Below(citySide)}
			trips <- trip{from, corner{from.x + offset(), from.y + offset()}}
		}
	}()
	traffic := map[corner]int{}
	for t := range trips {
		for _, at := range plan(t) {
			traffic[at]++
		}
	}
	busiestFirst := func(a, b corner) int {
		return cmp.Or(traffic[b]-traffic[a], a.x-b.x, a.y-b.y)
	}
	for _, at := range slices.SortedFunc(maps.Keys(traffic), busiestFirst) {
		guest.Add(uint64(at.x*citySide + at.y + traffic[at]<<16))
	}
}

func main() {
	guest.Main(run)
}
