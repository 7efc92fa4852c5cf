// The peers of the programs whose tasks share a list, a lock or a broadcast.
package main

import (
	"fmt"
	"sync"
)

func init() {
	jobs["shared_copies"] = sharedCopies
	jobs["settings"] = settings
	jobs["chat"] = chat
}

// sumOfTasks runs task(0) to task(count - 1) in goroutines, and gives a function that waits for the sum of their results.
func sumOfTasks(count int, task func(int) int) func() int {
	results := make(chan int)
	for i := range count {
		go func() { results <- task(i) }()
	}
	return func() (sum int) {
		for range count {
			sum += <-results
		}
		return sum
	}
}

type product struct {
	name  string
	price int
}

func browse(catalogue []product, seed int) int {
	r, h := random{seed}, 0
	for range 20_000_000 / len(catalogue) {
		limit := 200 + r.below(600)
		var page []product
		for _, p := range catalogue {
			if p.price < limit {
				page = append(page, p)
			}
		}
		h = mix(h, len(page)+len(page[r.below(len(page))].name))
	}
	return h
}

func sharedCopies(size, seed int) int {
	r := random{seed}
	var catalogue []product
	for range size {
		catalogue = append(catalogue, product{fmt.Sprint("a product with the number ", r.below(20000)), r.below(1000)})
	}
	return sumOfTasks(2, func(i int) int { return browse(catalogue, seed+i) })()
}

func settings(size, seed int) int {
	var lock sync.RWMutex
	limits := map[int]int{}
	for user := range 1000 {
		limits[user] = user
	}
	h := sumOfTasks(8, func(i int) int {
		r, h := random{seed + i}, 0
		for request := range size {
			user := r.below(1000)
			if request%1000 == 0 {
				lock.Lock()
				limits[user] += 10
				lock.Unlock()
			} else {
				lock.RLock()
				limit := limits[user]
				lock.RUnlock()
				h += churn(limit%10+request, 20)
			}
		}
		return h
	})()
	for _, limit := range limits {
		h += limit
	}
	return h
}

func chat(size, seed int) int {
	const members, burst = 16, 32
	r, receipts := random{seed}, make(chan int, members)
	var room []chan string
	for range members {
		room = append(room, make(chan string, burst))
	}
	wait := sumOfTasks(members, func(i int) int {
		h, count := 0, 0
		for message := range room[i] {
			h = mix(h, len(message))
			if count++; count%burst == 0 {
				receipts <- count
			}
		}
		return h
	})
	h := 0
	for range size {
		for range burst {
			message := fmt.Sprintf("user %d says hello to everyone", r.below(1000))
			for _, member := range room {
				member <- message
			}
		}
		for range members {
			h += <-receipts
		}
	}
	for _, member := range room {
		close(member)
	}
	return h + wait()
}
