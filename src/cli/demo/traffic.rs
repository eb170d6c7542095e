//! Made-up changes that give the demo's status page something to show.

use std::time::Duration;

use serde_json::json;

use super::send;
use crate::cli::Ended;
use crate::kafka::{Producer, Settings};
use crate::stream::{Status, now};

const TICK: Duration = Duration::from_millis(250);
const TIERS: [&str; 4] = ["bronze", "silver", "gold", "platinum"];
/// The members below these are the story's.
const MEMBERS: std::ops::Range<i64> = 3..1000;

pub fn keep_sending(settings: &Settings, status: &Status) -> anyhow::Result<Ended> {
    let (mut producer, mut random) = (Producer::new(settings, None, usize::MAX)?, fastrand::Rng::with_seed(1));
    for tick in (0..u32::MAX).take_while(|_| !status.is_shutting_down()) {
        let swell = 8.0 + 5.0 * (f64::from(tick) / 40.0).sin();
        for _ in 0..swell as u32 + random.u32(0..4) {
            let (id, tier) = (random.i64(MEMBERS), TIERS[random.usize(..TIERS.len())]);
            let phone = format!("555-01{:02}", (id + random.i64(0..2)) % 100);
            let row = json!({"id": id, "name": format!("Customer {id}"), "tier": tier, "phone": phone});
            send(&mut producer, if random.u8(..50) == 0 { "d" } else { "u" }, now() / 1000, &row)?;
        }
        if tick % 100 == 0 {
            send(&mut producer, "u", now() / 1000, &json!({"id": "not a number"}))?;
        }
        producer.flush()?;
        std::thread::sleep(TICK);
    }
    Ok(Ended::Done)
}
