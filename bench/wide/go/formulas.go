package main

func init() { jobs["formulas"] = formulas }

const (
	constant = iota
	input
	negate
	add
	larger
)

type formula struct {
	kind, value int
	a, b        *formula
}

func buildFormula(depth int, r *random) *formula {
	kinds := 8
	if depth == 0 {
		kinds = 2
	}
	switch r.below(kinds) {
	case 0:
		return &formula{kind: constant, value: r.below(100)}
	case 1:
		return &formula{kind: input}
	case 2, 3:
		return &formula{kind: negate, a: buildFormula(depth-1, r)}
	case 4, 5:
		return &formula{kind: add, a: buildFormula(depth-1, r), b: buildFormula(depth-1, r)}
	default:
		return &formula{kind: larger, a: buildFormula(depth-1, r), b: buildFormula(depth-1, r)}
	}
}

func (f *formula) evaluate(x int) int {
	switch f.kind {
	case constant:
		return f.value
	case input:
		return x
	case negate:
		return -f.a.evaluate(x)
	case add:
		return f.a.evaluate(x) + f.b.evaluate(x)
	default:
		return max(f.a.evaluate(x), f.b.evaluate(x))
	}
}

func formulas(size, seed int) int {
	r := random{seed}
	var all []*formula
	for range size {
		all = append(all, buildFormula(8, &r))
	}
	h := 0
	for x := range 600_000 / size {
		for _, f := range all {
			h = mix(h, f.evaluate(x))
		}
	}
	return h
}
