//! Runs the service in rounds. A round sets the dimensions up and runs the workers, and whatever would otherwise take a
//! restart to heal ends it and starts the next.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::catalog::Catalog;
use super::shared::Ending;
use super::{Deployed, Service, ServiceError, Status, Topology, Until, setup};
use crate::config::{Dimension, Plan};
use crate::kafka::{self, Cluster, KafkaError, Reader};
use crate::state::{Key, Manifest, Placement, Rocks, StateError};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long the other instances get to meet a misplaced record too, and so to leave the group.
const LEAVE_PATIENCE: Duration = Duration::from_secs(30);

/// Returns when `until` says so. It is an error if a dimension has stopped by then.
pub fn serve(
    plan: &Plan,
    cluster: Cluster,
    rocks: Rocks,
    status: Arc<Status>,
    until: Until,
) -> Result<(), ServiceError> {
    let (cluster, mut rocks) = (Arc::new(cluster), Arc::new(rocks));
    let (mut reconsidered, mut has_wiped) = (BTreeSet::new(), false);
    while !status.is_shutting_down() && status.stopped().count() < plan.dimensions.len() {
        let set_up = startable(plan, &cluster, &status, until)
            .and_then(|(startable, awaited)| Ok((deploy_each(&cluster, &startable, &status)?, awaited)));
        let (deployed, awaited) = match set_up {
            Err(ServiceError::Kafka(KafkaError::Passing(trouble))) if until == Until::ShutDown => {
                kafka::warn(&trouble);
                std::thread::sleep(LOOK_EVERY);
                continue;
            }
            set_up => set_up?,
        };
        if deployed.is_empty() {
            let is_waiting = || cluster.describe_topics(awaited.iter().copied()).map_or(true, |found| found.is_empty());
            while !awaited.is_empty() && !status.is_shutting_down() && is_waiting() {
                std::thread::sleep(LOOK_EVERY);
            }
            continue;
        }
        let mut service = Service::new(plan, cluster.clone(), rocks.clone(), Topology::new(deployed), status.clone());
        service.awaited = awaited.iter().map(|topic| (*topic).to_owned()).collect();
        service.checks_group = true;
        service.reconsidered.clone_from(&reconsidered);
        let ending = service.run(until);
        drop(service);
        match ending {
            Ok(Ending::ShutDown | Ending::Finished) => break,
            Ok(Ending::Again) => {}
            Ok(Ending::Misplaced(dimension)) => {
                place_by_key(&cluster, &dimension, &status)?;
                reconsidered.insert(dimension);
            }
            // Only once, or a failing disk would be filled and wiped for ever.
            Err(ServiceError::State(StateError::Corrupt(cause))) if !std::mem::replace(&mut has_wiped, true) => {
                drop(rocks);
                rocks = Arc::new(Service::replace_disk(plan, &cause)?);
            }
            Err(ServiceError::State(error @ StateError::Disk(_))) => {
                return Err(ServiceError::Refused(format!(
                    "{error}. Nothing is lost: make room in {}, or point `state.dir` at an empty folder, and start again",
                    plan.state.dir.display()
                )));
            }
            Err(error) => return Err(error),
        }
    }
    let stopped: Vec<_> =
        status.stopped().map(|(name, reason)| format!("dimension {name} has stopped: {reason}")).collect();
    if stopped.is_empty() { Ok(()) } else { Err(ServiceError::Refused(stopped.join("\n"))) }
}

/// The dimensions that can start, and the source topics that do not exist. A connector creates its topic with its
/// first row, and `publish` needs none, so a missing topic may be no mistake.
fn startable<'p>(
    plan: &'p Plan,
    cluster: &Cluster,
    status: &Status,
    until: Until,
) -> Result<(Vec<Arc<Dimension>>, Vec<&'p str>), ServiceError> {
    let (mut startable, mut awaited) = (Vec::new(), Vec::new());
    for dimension in plan.dimensions.iter().filter(|dimension| !status.is_stopped(&dimension.name)) {
        let missing = setup::missing_sources(cluster, dimension).map_err(ServiceError::from);
        let Some(missing) = or_stop(missing, dimension, status)? else { continue };
        let is_new = !missing.is_empty() && Catalog::read(cluster)?.get(&dimension.name).is_none();
        let absent = |topic| format!("topic {topic}, a source of dimension `{}`, does not exist", dimension.name);
        if is_new && until == Until::CaughtUp {
            status.stop(&dimension.name, format!("{}; check its name, or create it", absent(missing[0])));
            continue;
        }
        missing.iter().for_each(|topic| tracing::warn!("{}; waiting for it", absent(topic)));
        awaited.extend(missing);
        // A new direct dimension takes its partitions from the topic.
        if !is_new || setup::direct_topic(dimension).is_none() {
            startable.push(dimension.clone());
        }
    }
    Ok((startable, awaited))
}

/// Setting dimensions up together is quicker. If that is refused, each is set up alone, so that the others can run.
fn deploy_each(
    cluster: &Cluster,
    dimensions: &[Arc<Dimension>],
    status: &Status,
) -> Result<Vec<Deployed>, ServiceError> {
    match (dimensions, setup::deploy(cluster, dimensions)) {
        ([only], deployed) => Ok(or_stop(deployed, only, status)?.unwrap_or_default()),
        (_, Err(ServiceError::Refused(_) | ServiceError::Kafka(KafkaError::Lasting(_)))) => {
            let each = dimensions.chunks(1).map(|alone| deploy_each(cluster, alone, status));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        }
        (_, deployed) => deployed,
    }
}

/// A refusal stops only its dimension. A fault of the config or an outage is the whole process's.
fn or_stop<T>(
    outcome: Result<T, ServiceError>,
    dimension: &Dimension,
    status: &Status,
) -> Result<Option<T>, ServiceError> {
    match outcome {
        Err(ServiceError::Refused(reason) | ServiceError::Kafka(KafkaError::Lasting(reason))) => {
            status.stop(&dimension.name, reason);
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// For a dimension that was placed directly while its topic was empty, which then proved to have other keys. With no
/// member stored, nothing has to move. The group must be empty, so that no worker can be about to store one.
fn place_by_key(cluster: &Cluster, name: &str, status: &Status) -> Result<(), ServiceError> {
    let started = Instant::now();
    while started.elapsed() < LEAVE_PATIENCE && !status.is_shutting_down() {
        let is_empty = cluster.describe_group()?.members == 0;
        let mut catalog = Catalog::read(cluster)?;
        let Some(stored) = catalog.get(name).filter(|stored| stored.placement != Placement::ByKey) else { break };
        if has_members(cluster, &catalog.reader, stored)? {
            break;
        }
        if is_empty {
            let mut next = stored.clone();
            // The new revision stops any instance that slept through this.
            (next.placement, next.revision) = (Placement::ByKey, next.revision + 1);
            tracing::info!("the source of dimension `{name}` is not keyed by its business key; placing members by key");
            return catalog.propose(&[next]);
        }
        std::thread::sleep(LOOK_EVERY);
    }
    Ok(())
}

fn has_members(cluster: &Cluster, reader: &Reader, manifest: &Manifest) -> Result<bool, KafkaError> {
    let ([changelog, _], mut found) = (Deployed::internal_topics(&cluster.settings.spec().group, manifest), false);
    reader.read_ranges(&cluster.settled_extents(&changelog)?, |_, records| {
        found = records.iter().any(|record| matches!(record.key.and_then(Key::decode), Some(Key::Head(_))));
        Ok::<_, KafkaError>(if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(found)
}
