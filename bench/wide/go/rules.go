// The peers of the programs that call through `dyn`.
package main

import "runtime"

type rule interface{ apply(value int) int }

type shift struct{ by int }
type scale struct{ by, plus int }
type flip struct{}
type floor struct{ least int }
type pause struct{ at int }

func (r *shift) apply(value int) int { return (value + r.by) & 0xFFFFF }
func (r *scale) apply(value int) int { return (value*r.by + r.plus) & 0xFFFFF }
func (r *flip) apply(value int) int  { return value ^ 0x5555 }
func (r *floor) apply(value int) int { return max(value, r.least) }

func (r *pause) apply(value int) int {
	if value&0xFFFF == r.at {
		runtime.Gosched()
	}
	return value + 1
}

func applyAll(size, seed int, fourth func(int) rule) int {
	numbers := random{seed}
	var rules []rule
	for range size {
		switch number := numbers.below(1000); number % 4 {
		case 0:
			rules = append(rules, &shift{number})
		case 1:
			rules = append(rules, &scale{number, seed})
		case 2:
			rules = append(rules, &flip{})
		default:
			rules = append(rules, fourth(number))
		}
	}
	value := seed
	for range 1000 {
		for _, each := range rules {
			value = each.apply(value)
		}
	}
	return value
}

func dynCalls(size, seed int) int {
	return applyAll(size, seed, func(number int) rule { return &floor{number} })
}

func waitingDynCalls(size, seed int) int {
	return applyAll(size, seed, func(number int) rule { return &pause{number} })
}
