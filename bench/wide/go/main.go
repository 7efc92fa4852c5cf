// The peers of the programs in ../bide that wait or use generators: `wide PROGRAM SIZE REPEATS`.
package main

import (
	"container/heap"
	"fmt"
	"iter"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

var jobs = map[string]func(size, seed int) int{
	"recursion":          visit,
	"generators":         generators,
	"waiting_generators": waitingGenerators,
	"select_loop":        selectLoop,
	"timeout_loop":       timeoutLoop,
	"mutex":              mutex,
	"parallel":           parallel,
	"shared":             shared,
	"latency":            latency,
	"stages":             stages,
	"fanout":             fanout,
	"cache":              cache,
	"dyn_calls":          dynCalls,
	"waiting_dyn_calls":  waitingDynCalls,
}

func main() {
	if len(os.Args) != 4 || jobs[os.Args[1]] == nil {
		log.Fatal("usage: wide PROGRAM SIZE REPEATS")
	}
	job, size, repeats := jobs[os.Args[1]], number(os.Args[2]), number(os.Args[3])
	h := 0
	for seed := 1; seed <= repeats; seed++ {
		h = mix(h, job(size, seed))
	}
	fmt.Println(h)
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		log.Fatal(err)
	}
	return n
}

func mix(h, x int) int { return (h*31 + x) & 0xFFFFFFFFFF }

func mixAll(results []int) int {
	h := 0
	for _, result := range results {
		h = mix(h, result)
	}
	return h
}

type random struct{ state int }

func (r *random) below(limit int) int {
	r.state = r.state * 48271 % 2147483647
	return r.state % limit
}

func visit(size, key int) int {
	if size <= 1 {
		if key%1024 == 0 {
			runtime.Gosched()
		}
		return key % 100
	}
	next := key * 48271 % 2147483647
	if next%4 == 0 {
		return visit(size-1, next) + 1
	}
	return divide(size, next)
}

func divide(size, key int) int {
	left := 1 + key%(size-1)
	return visit(left, key+1) + visit(size-left, key+2)
}

func multiples(step int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range 200 {
			if !yield(i * step) {
				return
			}
		}
	}
}

func residues(start int) iter.Seq[int] {
	return func(yield func(int) bool) {
		x := start
		for range 100 {
			x = x * 17 % 1009
			if !yield(x) {
				return
			}
		}
	}
}

func generators(size, seed int) int {
	var sources []func() (int, bool)
	for i := range size {
		kind := residues
		if i%2 == 0 {
			kind = multiples
		}
		next, stop := iter.Pull(kind(i + seed))
		defer stop()
		sources = append(sources, next)
	}
	h := 0
	for active := true; active; {
		active = false
		for _, next := range sources {
			if x, ok := next(); ok {
				h = mix(h, x)
				active = true
			}
		}
	}
	return h
}

func readings(seed int) iter.Seq[int] {
	return func(yield func(int) bool) {
		r, at := random{seed}, 0
		for i := range 100 {
			if i%16 == 0 {
				runtime.Gosched()
			}
			at += r.below(1000)
			if !yield(at) {
				return
			}
		}
	}
}

type head struct{ at, source int }
type heads []head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(head)) }

func (h heads) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].source < h[j].source
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func waitingGenerators(size, seed int) int {
	var sources []func() (int, bool)
	queue := &heads{}
	for i := range size {
		next, stop := iter.Pull(readings(seed + i))
		defer stop()
		sources = append(sources, next)
		at, _ := next()
		heap.Push(queue, head{at, i})
	}
	h := 0
	for queue.Len() > 0 {
		first := heap.Pop(queue).(head)
		h = mix(h, first.at+first.source)
		if at, ok := sources[first.source](); ok {
			heap.Push(queue, head{at, first.source})
		}
	}
	return h
}

func selectLoop(size, seed int) int {
	a, b, c := make(chan int, 16), make(chan int, 16), make(chan int, 16)
	var producers sync.WaitGroup
	for _, out := range []chan int{a, b, c} {
		producers.Go(func() {
			for i := range size {
				out <- i + seed
			}
		})
	}
	total := 0
	for range 3 * size {
		select {
		case x := <-a:
			total += x
		case x := <-b:
			total += 2 * x
		case x := <-c:
			total += 3 * x
		}
	}
	producers.Wait()
	return total
}

func timeoutLoop(size, seed int) int {
	requests, replies := make(chan int, 1), make(chan int, 1)
	var server sync.WaitGroup
	server.Go(func() {
		for x := range requests {
			replies <- x * 2
		}
	})
	h := 0
	for i := range size {
		requests <- i + seed
		select {
		case reply := <-replies:
			h = mix(h, reply)
		case <-time.After(10 * time.Second):
			panic("no reply")
		}
	}
	close(requests)
	server.Wait()
	return h
}

type ledger struct {
	sync.Mutex
	balances []int
	entries  int
}

func (l *ledger) deposit(count, seed int) {
	r := random{seed}
	for i := range count {
		account := r.below(64)
		l.Lock()
		l.balances[account] += i
		l.entries++
		if i%64 == 0 {
			runtime.Gosched()
		}
		l.Unlock()
	}
}

func mutex(size, seed int) int {
	l := &ledger{balances: make([]int, 64)}
	var clerks sync.WaitGroup
	for i := range 8 {
		clerks.Go(func() { l.deposit(size, seed+i) })
	}
	clerks.Wait()
	h := l.entries
	for _, balance := range l.balances {
		h = mix(h, balance)
	}
	return h
}

func steps(from, count int) int {
	total := 0
	for start := from; start < from+count; start++ {
		for n := start; n != 1; total++ {
			if n%2 == 0 {
				n /= 2
			} else {
				n = 3*n + 1
			}
		}
	}
	return total
}

func parallel(size, seed int) int {
	results := make([]int, 16)
	var tasks sync.WaitGroup
	for i := range results {
		tasks.Go(func() { results[i] = steps(seed+i*size, size) })
	}
	tasks.Wait()
	return mixAll(results)
}

func longer(a, b string) string {
	if len(a) > len(b) {
		return a
	}
	return b
}

func scan(words []string, rounds int) int {
	h := 0
	for range rounds {
		for i := 1; i < len(words); i++ {
			if word := longer(words[i-1], words[i]); strings.HasSuffix(word, "7") {
				h += len(word)
			}
		}
	}
	return h
}

func shared(size, seed int) int {
	r := random{seed}
	var words []string
	for range size {
		words = append(words, fmt.Sprint("customer-account-name-", r.below(20000)))
	}
	results := make(chan int)
	for range 2 {
		go func() { results <- scan(words, 50_000_000/size) }()
	}
	return <-results + <-results
}
