//! After every change, the engine's events must make the table that the model works out. Between changes the state is
//! written back, evicted and reopened at random, so that it all passes through the stored format.

use std::panic::catch_unwind;
use std::sync::Arc;

use dimstream::codec::Record;
use dimstream::state::{Disk, Key, MemoryDisk};
use dimstream::trial::Trial;
use fastrand::Rng;
use serde_json::Value;

use crate::compile;
use crate::generate::{Change, MEMBERS, Settings};
use crate::ledger::Ledger;
use crate::model::Model;

/// What the runs have come across, to show that they reach the rare paths.
#[derive(Debug, Default)]
struct Reached {
    pages: usize,
    removals: usize,
    too_late: usize,
}

#[test]
fn time_order_is_a_sort_and_a_fold() {
    let reached = explore(true);
    assert!(reached.pages > 100 && reached.removals > 20 && reached.too_late > 20, "{reached:?}");
}

#[test]
fn log_order_is_a_fold_in_the_order_of_arrival() {
    let reached = explore(false);
    assert!(reached.pages > 100 && reached.removals > 20, "{reached:?}");
}

/// `ENGINE_SEEDS=10000` searches for longer.
fn explore(time_order: bool) -> Reached {
    let mut reached = Reached::default();
    for seed in 0..std::env::var("ENGINE_SEEDS").map_or(200, |count| count.parse().unwrap()) {
        let mut rng = Rng::with_seed(seed);
        let settings = Settings::random(&mut rng, time_order);
        let changes = settings.changes(&mut rng);
        let Ok(found) = catch_unwind(|| check(seed, &settings, &changes)) else {
            let fewest = shrink(changes, |changes| catch_unwind(|| check(seed, &settings, changes)).is_err());
            let records: Vec<_> =
                fewest.iter().map(|change| format!("{} {}", change.source, change.record())).collect();
            eprintln!("seed {seed} fails with {settings:?} on\n{}", records.join("\n"));
            check(seed, &settings, &fewest);
            unreachable!("a seed gives the same run each time");
        };
        reached.pages += found.pages;
        reached.removals += found.removals;
        reached.too_late += found.too_late;
    }
    reached
}

fn shrink(mut changes: Vec<Change>, fails: impl Fn(&[Change]) -> bool) -> Vec<Change> {
    for index in (0..changes.len()).rev() {
        let removed = changes.remove(index);
        if !fails(&changes) {
            changes.insert(index, removed);
        }
    }
    changes
}

fn check(seed: u64, settings: &Settings, changes: &[Change]) -> Reached {
    let (dimension, disk) = (compile(&settings.config()), Arc::new(MemoryDisk::default()));
    let mut trial = Trial::new(&dimension, disk.clone()).unwrap();
    let mut models: Vec<_> = (0..MEMBERS).map(|_| Model::new(settings)).collect();
    let (mut ledger, mut rng, mut reached) = (Ledger::default(), Rng::with_seed(seed), Reached::default());
    for change in changes {
        let value = change.record();
        let record = Record { timestamp: change.time, value: Some(value.as_bytes()), ..Record::default() };
        trial.give(change.source, record).unwrap();
        let events = trial.events();
        ledger.take(&events);
        reached.removals += events.iter().filter(|event| event["event"] == "remove").count();
        reached.too_late += trial.out.dead_letters.len();
        trial.out.clear();

        let model = &mut models[change.id as usize];
        model.arrive(change);
        let expected = model.rows();
        let names = || expected.first().into_iter().flat_map(|row| row.as_object().unwrap().keys());
        let rows =
            ledger.timeline(change.id).into_iter().map(|row| names().map(|name| (name, row[name].clone())).collect());
        let rows: Vec<Value> = rows.collect();
        assert!(rows == expected, "the engine has\n{}\nand the model\n{}", lines(&rows), lines(&expected));
        assert_eq!(reached.too_late, models.iter().map(|model| model.too_late).sum::<usize>());

        match rng.u8(..12) {
            0 => trial.restart(&dimension).unwrap(),
            1 | 2 => trial.save().map(|()| trial.intake.shard.state.evict(0).unwrap()).unwrap(),
            3 => trial.intake.shard.state.allow_overflow([0, 1000][rng.usize(..2)]).unwrap(),
            4 => ledger.assert_is(trial.table().unwrap()),
            5 | 6 => trial.intake.shard.state.read_ahead([1, usize::MAX][rng.usize(..2)]).unwrap(),
            _ => {}
        }
    }
    ledger.assert_is(trial.table().unwrap());
    let mut count_pages = |key: &[u8], _: &[u8]| {
        reached.pages += usize::from(matches!(Key::decode(key), Some(Key::Page(..))));
        true
    };
    disk.scan(trial.intake.shard.binding.manifest.area(0), &[], &mut count_pages).unwrap();
    reached
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")
}
