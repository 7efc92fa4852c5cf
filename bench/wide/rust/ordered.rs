//! The peers of the programs that keep things in order, in a heap or a tree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::{Random, mix};

struct Edge {
    to: usize,
    length: i64,
}

fn distances(graph: &[Vec<Edge>], start: usize) -> Vec<i64> {
    let mut best = vec![i64::MAX; graph.len()];
    let mut queue = BinaryHeap::new();
    best[start] = 0;
    queue.push(Reverse((0, start)));
    while let Some(Reverse((distance, node))) = queue.pop() {
        if distance > best[node] {
            continue;
        }
        for edge in &graph[node] {
            let further = distance + edge.length;
            if further < best[edge.to] {
                best[edge.to] = further;
                queue.push(Reverse((further, edge.to)));
            }
        }
    }
    best
}

pub fn shortest_paths(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut edge = || Edge { to: random.below(size) as usize, length: 1 + random.below(1000) };
    let graph: Vec<Vec<Edge>> = (0..size).map(|_| (0..6).map(|_| edge()).collect()).collect();
    (0..10).flat_map(|start| distances(&graph, start)).map(|distance| distance % 1000003).fold(0, mix)
}

pub fn order_book(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut offers: BTreeMap<i64, i64> = BTreeMap::new();
    let mut h = 0;
    for turn in 0..2_000_000 {
        let price = random.below(size);
        match turn % 8 {
            0 => {
                if let Some((cheapest, amount)) = offers.pop_first() {
                    h = mix(h, cheapest * amount);
                }
            }
            1 => h = mix(h, offers.remove(&price).unwrap_or(0)),
            2 | 3 => h = mix(h, offers.get(&price).copied().unwrap_or(0)),
            _ => *offers.entry(price).or_default() += 1 + turn % 10,
        }
    }
    mix(h, offers.len() as i64)
}

pub fn range_scans(size: i64, seed: i64) -> i64 {
    let key = |number: i64| format!("sensor/{number:06}");
    let mut random = Random(seed);
    let mut readings = BTreeMap::new();
    for _ in 0..size {
        readings.insert(key(random.below(500_000)), random.below(1000));
    }
    let mut h = 0;
    for query in 0..size {
        let from = random.below(500_000);
        for (name, value) in readings.range(key(from)..key(from + 2000)) {
            h = mix(h, name.len() as i64 + value);
        }
        if query % 250 == 0 {
            h = readings.values().copied().fold(h, mix);
        }
    }
    h
}
