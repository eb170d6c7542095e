//! `dimstream erase`

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::Args;

use super::flags::ChosenDimension;
use super::{Ended, print};
use crate::config::{ConfigError, Dimension, Plan, nearest, require};
use crate::dimension::Kind;
use crate::kafka::{Cluster, Settings};
use crate::pipeline::{Destination, LocalStore, Outbox};
use crate::state::{Erased, Manifest};
use crate::stream::catalog::Catalog;
use crate::stream::{Delivery, Eraser, Replica, now};
use crate::warehouse::Target;
use crate::warehouse::sink::sync_local;

#[derive(Debug, Args)]
pub struct Erase {
    #[command(flatten)]
    chosen: ChosenDimension,
    /// The member's business key: a value for each column of `key`. Further members may follow
    #[arg(required = true, allow_negative_numbers = true)]
    key: Vec<String>,
    /// Only these columns, and those derived from them [default: all but the business key]
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1..)]
    columns: Vec<String>,
    /// How long to wait for a running service to apply it
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    wait: u64,
}

struct Erasure<'e> {
    plan: &'e Plan,
    dimension: &'e Arc<Dimension>,
    columns: &'e [String],
    members: Vec<Vec<u8>>,
    /// For each member, whether either place has had it.
    found: Vec<bool>,
}

impl Erase {
    pub fn run(self) -> anyhow::Result<Ended> {
        let (plan, dimension) = &self.chosen.load()?;
        let members = self.key.chunks(dimension.rules.key.len()).map(|words| dimension.member_key(words));
        let members = members.collect::<Result<Vec<_>, _>>()?;
        let mut erasure =
            Erasure { plan, dimension, columns: &self.columns, found: vec![false; members.len()], members };
        erasure.in_local_state()?;
        erasure.through_kafka(Duration::from_secs(self.wait))?;
        let unknown: Vec<_> =
            (1..).zip(&erasure.found).filter(|(_, found)| !**found).map(|(place, _)| place.to_string()).collect();
        ensure!(
            unknown.is_empty(),
            "dimension `{}` has no member with key number {} of those given. If its first record is still on the way, \
             erase it once that is applied",
            dimension.name,
            unknown.join(", ")
        );
        Ok(Ended::Done)
    }
}

impl Erasure<'_> {
    /// Prints the events, as `apply` does.
    fn in_local_state(&mut self) -> anyhow::Result<()> {
        let Self { plan, dimension, .. } = *self;
        let Some(store) = LocalStore::holding(&plan.state, &dimension.name)? else { return Ok(()) };
        let (mut shard, mut out) = (store.shard(dimension)?, Outbox::default());
        let what = self.what(&shard.binding.manifest)?;
        for (member, found) in self.members.iter().zip(&mut self.found) {
            *found = shard.erase(member, Erased(&what), now(), &mut out)?.is_some();
        }
        store.commit(&mut shard)?;
        for message in out.messages.iter().filter(|message| message.destination == Destination::Output(0)) {
            print(&(String::from_utf8_lossy(out.value(message)) + "\n"))?;
        }
        tracing::info!(
            "members erased in {}: {}",
            plan.state.dir.display(),
            self.found.iter().filter(|found| **found).count()
        );
        if let Some(target) = Target::of(dimension)? {
            let refused = sync_local(&target, &Replica::of_shard(shard), false);
            let refused = refused.context("the sink's table still has the values; run `erase` again")?;
            ensure!(refused == 0, "the sink's database refused {refused} rows, which keep their values");
        }
        Ok(())
    }

    fn through_kafka(&mut self, wait: Duration) -> anyhow::Result<()> {
        let Self { plan, dimension, .. } = *self;
        let Some(kafka) = &plan.kafka else { return Ok(()) };
        let cluster = Cluster::connect(Settings::new(kafka)?)?;
        let Some(stored) = Catalog::read(&cluster)?.get(&dimension.name).cloned() else { return Ok(()) };
        let manifest = stored.evolve(dimension)?;
        let what = self.what(&manifest)?;
        let eraser = Eraser::new(&cluster, dimension, manifest)?;
        let shards = eraser.locate(&self.members)?;
        self.found.iter_mut().zip(&shards).for_each(|(found, shard)| *found |= shard.is_some());
        let located: Vec<_> =
            self.members.iter().zip(shards).filter_map(|(member, shard)| Some((&member[..], shard?))).collect();
        if located.is_empty() {
            return Ok(());
        }
        eraser.warnings()?.iter().for_each(|warning| tracing::warn!("{warning}"));
        let within = jiff::SignedDuration::from_micros(dimension.purge_step() * 4);
        match eraser.erase(&located, Erased(&what), wait)? {
            Delivery::Applied => {
                tracing::info!("members erased: {}; Kafka drops the old bytes within {within:#}", located.len())
            }
            Delivery::Queued => {
                tracing::warn!("the service is not running; the erasure is queued, and applies when it starts")
            }
            Delivery::Overdue => {
                bail!("the erasure is queued, but the service has not applied it in {} s; see its log", wait.as_secs())
            }
        }
        Ok(())
    }

    /// The bytes of an `Erased`.
    fn what(&self, manifest: &Manifest) -> Result<Vec<u8>, ConfigError> {
        let dimension = self.dimension;
        let (rules, mut columns, mut dropped) = (&dimension.rules, Vec::new(), Vec::new());
        for name in self.columns {
            let Some(index) = dimension.spec.columns.get_index_of(name) else {
                let (slots, known) = (manifest.slots_named(name), dimension.spec.columns.keys().map(String::as_str));
                require!(!slots.is_empty(), "--columns: there is no column `{name}`{}", nearest(name, known));
                dropped.extend(slots);
                continue;
            };
            match rules.columns[index].kind {
                Kind::Key => Err(format!("--columns: `{name}` is part of the business key, which must stay"))?,
                Kind::PreviousOf(of) | Kind::CurrentOf(of) if !self.columns.contains(&rules.columns[of].name) => {
                    Err(format!("--columns: `{name}` is derived from `{}`; erase that", rules.columns[of].name))?;
                }
                _ => columns.push(index),
            }
        }
        let layout = manifest.layout(rules);
        Ok(Erased::bits_of(
            dimension.with_derived(columns).into_iter().map(|column| layout.slot(column)).chain(dropped),
        ))
    }
}
