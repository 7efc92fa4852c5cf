//! The peers of the programs that search, scan and convert.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Random, mix};

pub fn bfs(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let s = 300i64;
    let u = s as usize;
    let mut wall = vec![vec![false; u]; u];
    for y in 0..u {
        for x in 0..u {
            wall[y][x] = random.below(5) == 0
        }
    }
    let mut h = 0;
    for _ in 0..size {
        let mut dist = vec![vec![-1i64; u]; u];
        let mut q = VecDeque::new();
        let (sx, sy) = (random.below(s), random.below(s));
        dist[sy as usize][sx as usize] = 0;
        q.push_back((sx, sy));
        while let Some((x, y)) = q.pop_front() {
            h += dist[y as usize][x as usize];
            for (dx, dy) in [(1, 0), (0, 1), (-1, 0), (0, -1)] {
                let (nx, ny) = (x + dx, y + dy);
                if nx < 0
                    || ny < 0
                    || nx >= s
                    || ny >= s
                    || wall[ny as usize][nx as usize]
                    || dist[ny as usize][nx as usize] >= 0
                {
                    continue;
                }
                dist[ny as usize][nx as usize] = dist[y as usize][x as usize] + 1;
                q.push_back((nx, ny));
            }
        }
    }
    h
}

struct Node {
    key: i64,
    count: i64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

fn insert(tree: &mut Option<Box<Node>>, key: i64) {
    match tree {
        None => *tree = Some(Box::new(Node { key, count: 1, left: None, right: None })),
        Some(n) => {
            if key < n.key {
                insert(&mut n.left, key)
            } else if key > n.key {
                insert(&mut n.right, key)
            } else {
                n.count += 1
            }
        }
    }
}

fn lookup(tree: &Option<Box<Node>>, key: i64) -> i64 {
    let mut at = tree;
    while let Some(n) = at {
        if key == n.key {
            return n.count;
        }
        at = if key < n.key { &n.left } else { &n.right }
    }
    0
}

pub fn bst(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut t = None;
    let mut h = 0;
    for _ in 0..size {
        insert(&mut t, random.below(5000));
        h += lookup(&t, random.below(5000))
    }
    h
}

fn shift(text: &str, k: i64) -> String {
    let mut out = String::new();
    for c in text.chars() {
        out.push(if c.is_ascii_lowercase() { ((c as i64 - 97 + k) % 26 + 97) as u8 as char } else { c })
    }
    out
}

pub fn caesar(size: i64, _seed: i64) -> i64 {
    let text = "the quick brown fox jumps over the lazy dog. ".repeat(50);
    let mut h = 0;
    for i in 0..size {
        h = mix(h, shift(&text, i % 26).as_bytes()[i as usize % 2000] as i64)
    }
    h
}

pub fn chains(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let xs: Vec<i64> = (0..1000).map(|_| random.below(1000)).collect();
    let mut h = 0;
    for i in 0..size {
        h = mix(h, xs.iter().map(|x| x + i).filter(|x| x % 3 == 0).map(|x| x * x).sum())
    }
    h
}

pub fn dot(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let (mut a, mut b, mut h) = (vec![], vec![], 0);
    for _ in 0..1000 {
        a.push(random.below(1000));
        b.push(random.below(1000))
    }
    for k in 0..size {
        a[k as usize % 1000] = k % 999;
        for (x, y) in a.iter().zip(&b) {
            h += x * y
        }
        for (i, x) in a.iter().enumerate() {
            h += i as i64 ^ x
        }
    }
    h
}

pub fn floats(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut h = 0;
    for _ in 0..size {
        let x = random.below(1000000) as f64 / 37.0 + 0.013;
        let a = format!("{x}");
        let b = format!("{x:.2}");
        h = mix(h, a.len() as i64 + (a.parse::<f64>().unwrap() + b.parse::<f64>().unwrap()) as i64);
    }
    h
}

struct Grid {
    w: i64,
    cells: Vec<u8>,
}

impl Grid {
    fn at(&self, x: i64, y: i64) -> u8 {
        self.cells[(y * self.w + x) as usize]
    }
    fn next(&self) -> Grid {
        let mut out = Grid { w: self.w, cells: vec![0; (self.w * self.w) as usize] };
        for y in 1..self.w - 1 {
            for x in 1..self.w - 1 {
                let mut c = 0;
                for dy in -1..=1 {
                    for dx in -1..=1 {
                        if dx != 0 || dy != 0 {
                            c += self.at(x + dx, y + dy)
                        }
                    }
                }
                out.cells[(y * self.w + x) as usize] = if c == 3 || (c == 2 && self.at(x, y) == 1) { 1 } else { 0 };
            }
        }
        out
    }
}

pub fn life(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut g = Grid { w: 100 + size % 7, cells: vec![] };
    for _ in 0..g.w * g.w {
        g.cells.push(random.below(2) as u8)
    }
    for _ in 0..size {
        g = g.next()
    }
    g.cells.iter().fold(0, |h, c| mix(h, *c as i64))
}

fn place(n: usize, row: usize, cols: &mut [bool], up: &mut [bool], down: &mut [bool]) -> i64 {
    if row == n {
        return 1;
    }
    let mut count = 0;
    for c in 0..n {
        if cols[c] || up[row + c] || down[row + n - c] {
            continue;
        }
        cols[c] = true;
        up[row + c] = true;
        down[row + n - c] = true;
        count += place(n, row + 1, cols, up, down);
        cols[c] = false;
        up[row + c] = false;
        down[row + n - c] = false;
    }
    count
}

pub fn queens(size: i64, _seed: i64) -> i64 {
    let size = size as usize;
    (0..3).map(|_| place(size, 0, &mut vec![false; size], &mut vec![false; 2 * size], &mut vec![false; 2 * size])).sum()
}

fn days(month: i64) -> i64 {
    let lengths = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    lengths[month as usize]
}

pub fn table(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut h = 0;
    for _ in 0..size {
        let m = random.below(12);
        h += days(m);
        if [3, 5, 8, 10].contains(&m) {
            h += 1
        }
    }
    h
}

pub fn windows(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut a: Vec<i64> = (0..1000).map(|_| random.below(1000)).collect();
    let mut h = 0;
    for k in 0..size {
        a[k as usize % 1000] = k % 999;
        for w in a.windows(3) {
            if w[0] < w[1] && w[1] > w[2] {
                h += 1
            }
        }
        for i in 0..990 {
            h += a[i..i + 10].iter().sum::<i64>()
        }
    }
    h
}

#[derive(Clone, Copy)]
enum Op {
    Push(i64),
    Load(usize),
    Store(usize),
    Add,
    Multiply,
    Remainder,
    Less,
    JumpIfZero(usize),
    Jump(usize),
    Halt,
}

fn execute(code: &[Op]) -> i64 {
    let (mut stack, mut slots, mut at) = (Vec::new(), vec![0; 2], 0);
    loop {
        let op = code[at];
        at += 1;
        match op {
            Op::Push(n) => stack.push(n),
            Op::Load(slot) => stack.push(slots[slot]),
            Op::Store(slot) => slots[slot] = stack.pop().unwrap(),
            Op::Add => {
                let (b, a) = (stack.pop().unwrap(), stack.pop().unwrap());
                stack.push(a + b);
            }
            Op::Multiply => {
                let (b, a) = (stack.pop().unwrap(), stack.pop().unwrap());
                stack.push(a * b);
            }
            Op::Remainder => {
                let (b, a) = (stack.pop().unwrap(), stack.pop().unwrap());
                stack.push(a % b);
            }
            Op::Less => {
                let (b, a) = (stack.pop().unwrap(), stack.pop().unwrap());
                stack.push((a < b) as i64);
            }
            Op::JumpIfZero(target) => {
                if stack.pop().unwrap() == 0 {
                    at = target;
                }
            }
            Op::Jump(target) => at = target,
            Op::Halt => return slots[1],
        }
    }
}

pub fn bytecode(size: i64, seed: i64) -> i64 {
    use Op::*;
    let condition = [Load(0), Push(size), Less, JumpIfZero(17)];
    let body = [Load(1), Push(30 + seed), Multiply, Load(0), Add, Push(1000003), Remainder];
    let step = [Store(1), Load(0), Push(1), Add, Store(0), Jump(0)];
    execute(&[&condition[..], &body, &step, &[Halt]].concat())
}

fn score(weights: &[i64], totals: &mut [i64], grid: &mut [Vec<i64>], round: i64) -> i64 {
    for i in 0..weights.len() {
        totals[i] += weights[i] * round;
    }
    let row = round as usize % grid.len();
    for i in 0..weights.len() {
        grid[row][i] = weights[i] + round;
    }
    let mut sum = 0;
    for i in 0..weights.len() {
        sum += weights[i] * grid[0][i];
    }
    sum + totals[round as usize]
}

pub fn recovered(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let weights: Vec<i64> = (0..1000).map(|_| random.below(1000)).collect();
    let mut totals = vec![0; 1000];
    let mut grid = vec![totals.clone(); 2];
    let handle = |i| catch_unwind(AssertUnwindSafe(|| score(&weights, &mut totals, &mut grid, i % 1000))).unwrap();
    (0..size).map(handle).fold(0, mix)
}
