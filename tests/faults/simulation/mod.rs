//! The shipped worker against a model of Kafka, with faults drawn from a seed.
//!
//! ```text
//! world ── steps ──▶ Worker ── Link ──▶ link ──▶ logs (transactions, markers), group (generations, offsets)
//!   ▲                                    │
//!   └── the others run on ◀── freezes ───┘
//! ```
//!
//! `SEED=7` replays one schedule and prints its faults. `SCHEDULES=100000` runs more of them.

mod group;
mod link;
mod logs;
mod world;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use self::world::{Fencing, Outcome, Setup};

const SCHEDULES: u64 = 2000;

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().unwrap())
}

#[test]
fn every_schedule_gives_each_event_exactly_once() {
    let replayed = variable("SEED");
    let (next, setup) = (AtomicU64::new(replayed.unwrap_or(0)), Setup::new());
    let end = replayed.map_or(variable("SCHEDULES").unwrap_or(SCHEDULES), |seed| seed + 1);
    let run = || {
        let mut faults = Vec::new();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end) {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| setup.run(seed, Fencing::Sound)));
            let Outcome { verdict, trace } = outcome.unwrap_or_else(|_| panic!("replay with SEED={seed}"));
            replayed.inspect(|_| println!("{trace:#?}"));
            assert!(verdict.is_clean(), "{verdict}; replay with SEED={seed}");
            faults.extend(trace);
        }
        faults
    };
    let mut counts = BTreeMap::<_, u64>::new();
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..std::thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(run)).collect();
        for fault in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
            *counts.entry(fault).or_default() += 1;
        }
    });
    println!("{} faults: {counts:?}", counts.values().sum::<u64>());
    for fault in link::STEPS.iter().flat_map(|step| link::MISHAPS.map(|mishap| (mishap, *step))) {
        assert!(replayed.is_some() || counts.contains_key(&fault), "no schedule had {fault:?}");
    }
}

#[test]
fn a_seed_gives_the_same_schedule_each_time() {
    for seed in 0..10 {
        assert_eq!(Setup::new().run(seed, Fencing::Sound), Setup::new().run(seed, Fencing::Sound));
    }
}

#[test]
fn the_checker_catches_a_broker_that_takes_a_zombies_commit() {
    let setup = Setup::new();
    let mut verdicts = (0..SCHEDULES).map(|seed| setup.run(seed, Fencing::Broken).verdict);
    assert!(verdicts.any(|verdict| verdict.duplicated > 0));
}
