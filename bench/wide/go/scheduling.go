// The programs whose time depends on which goroutine runs when, and on which thread.

package main

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// churn stands for real work: each step of its xorshift needs the one before.
func churn(seed, rounds int) int {
	x := uint64(seed) + 1
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return int(x % 1000)
}

type request struct {
	n     int
	reply chan int
}

func background(stop *atomic.Bool, seed int) int {
	total := seed
	for !stop.Load() {
		total += churn(total, 50000)
		runtime.Gosched()
	}
	return total
}

func latency(size, seed int) int {
	var stop atomic.Bool
	var tasks sync.WaitGroup
	for i := range 2 {
		tasks.Go(func() {
			if background(&stop, i+1) <= 0 {
				panic("the total is not positive")
			}
		})
	}
	requests, reply := make(chan request, 1), make(chan int, 1)
	tasks.Go(func() {
		for r := range requests {
			r.reply <- churn(r.n, 500)
		}
	})
	time.Sleep(5 * time.Millisecond)
	total := 0
	for n := (seed - 1) * size; n < seed*size; n++ {
		requests <- request{n, reply}
		total += <-reply
	}
	stop.Store(true)
	close(requests)
	tasks.Wait()
	return total
}

type record struct {
	id     int
	user   string
	values []int
}

func produce(out chan<- string, count, seed int) {
	r := random{seed}
	for id := range count {
		var line strings.Builder
		line.WriteString(strconv.Itoa(id) + " user-" + strconv.Itoa(r.below(1000)))
		for range 20 {
			line.WriteByte(' ')
			line.WriteString(strconv.Itoa(r.below(100000)))
		}
		out <- line.String()
	}
	close(out)
}

func parse(input <-chan string, out chan<- record) {
	for line := range input {
		parts := strings.Split(line, " ")
		var values []int
		for _, part := range parts[2:] {
			values = append(values, number(part))
		}
		out <- record{number(parts[0]), parts[1], values}
	}
	close(out)
}

func aggregate(input <-chan record) int {
	medians := map[string]int{}
	for r := range input {
		slices.Sort(r.values)
		medians[r.user] += r.values[10] + r.id%3
	}
	total := len(medians)
	for _, sum := range medians {
		total += sum
	}
	return total
}

func stages(size, seed int) int {
	lines, records, result := make(chan string, 64), make(chan record, 64), make(chan int)
	go produce(lines, size, seed)
	go parse(lines, records)
	go func() { result <- aggregate(records) }()
	return <-result
}

type message struct {
	topic string
	n     int
}

func subscribe(inbox <-chan message, id int) int {
	h := 0
	for m := range inbox {
		h = mix(h, churn(m.n+id, 750)+len(m.topic))
	}
	return h
}

func fanout(size, seed int) int {
	inboxes, results := make([]chan message, 8), make([]int, 8)
	var subscribers sync.WaitGroup
	for id := range inboxes {
		inboxes[id] = make(chan message, 64)
		subscribers.Go(func() { results[id] = subscribe(inboxes[id], id) })
	}
	r := random{seed}
	for n := range size {
		m := message{"prices/instrument-" + strconv.Itoa(r.below(1000)), n}
		for _, inbox := range inboxes {
			inbox <- m
		}
	}
	for _, inbox := range inboxes {
		close(inbox)
	}
	subscribers.Wait()
	return mixAll(results)
}

type lockedMap struct {
	sync.Mutex
	values map[int]int
}

func (c *lockedMap) fetch(key int) int {
	c.Lock()
	value, ok := c.values[key]
	c.Unlock()
	if ok {
		return value
	}
	value = churn(key, 500)
	c.Lock()
	c.values[key] = value
	c.Unlock()
	return value
}

func (c *lockedMap) handle(requests, seed int) int {
	r, h := random{seed}, 0
	for n := range requests {
		h = mix(h, churn(c.fetch(r.below(10000))+n, 750))
	}
	return h
}

func cache(size, seed int) int {
	c, results := &lockedMap{values: map[int]int{}}, make([]int, 8)
	var handlers sync.WaitGroup
	for i := range results {
		handlers.Go(func() { results[i] = c.handle(size, seed+i) })
	}
	handlers.Wait()
	return mix(mixAll(results), len(c.values))
}
