//! Times an alloc and free in Rust and in C, by turns, and fails if Rust takes over 1.3 times as long.

#[path = "../tests/support/mod.rs"]
mod support;

use rmaheap::{sys, Config, Heap};
use std::{process::Command, time::Instant};

const PAIRS: u32 = 50_000;
const ROUNDS: u32 = 20;

/// Prints the nanoseconds of a pair in its best round.
const IN_C: &str = r#"
#include <stdlib.h>
#include <time.h>
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}
int main(int argc, char **argv) {
    rmh_heap_t *heap;
    rmh_config_t config = {.struct_size = sizeof config, .flags = RMH_NO_UCX};
    if (argc != 2 || rmh_heap_create(&config, &heap) != RMH_OK) return 1;
    size_t size = atol(argv[1]);
    double best = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int i = 0; i < PAIRS; i++) {
            void *block = rmh_alloc(heap, size);
            if (!block) return 1;
            rmh_free_sized(heap, block, size);
        }
        double took = now() - start;
        best = took < best ? took : best;
    }
    printf("%f", best / PAIRS);
}
"#;

#[inline(never)]
fn in_rust(heap: &Heap, size: usize) -> f64 {
    let start = Instant::now();
    for _ in 0..PAIRS {
        drop(heap.alloc(size).unwrap());
    }
    start.elapsed().as_secs_f64() * 1e9 / f64::from(PAIRS)
}

fn main() {
    let source = format!("#define PAIRS {PAIRS}\n#define ROUNDS {ROUNDS}\n{IN_C}");
    let program = support::compile_c("pair", &source).unwrap();
    let heap = Heap::new(&Config { flags: sys::RMH_NO_UCX, ..Config::default() }).unwrap();
    let mut worst = 0f64;
    for size in [64, 4096, 65536] {
        let (mut c, mut rust) = (f64::MAX, f64::MAX);
        for _ in 0..20 {
            c = c.min(support::run(Command::new(&program).arg(size.to_string())).parse().unwrap());
            rust = (0..ROUNDS).map(|_| in_rust(&heap, size)).fold(rust, f64::min);
        }
        println!("{size:6} B: C {c:.2} ns, Rust {rust:.2} ns, ratio {:.2}", rust / c);
        worst = worst.max(rust / c);
    }
    assert!(worst <= 1.3, "a pair costs {worst:.2} times what it does in C");
}
