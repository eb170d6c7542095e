//! `dimstream demo`: the real service, against the broker that is built into librdkafka.

mod traffic;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use bumpalo::Bump;
use clap::Args;
use rdkafka::mocking::MockCluster;
use serde_json::{Map, Value as Json, json};

use super::{Ended, print, screen};
use crate::codec::json::text_of;
use crate::config::Plan;
use crate::kafka::{Cluster, Partition, Producer, Reader, Settings};
use crate::pipeline::Binding;
use crate::state::{Manifest, Placement};
use crate::stream::{Deployed, Service, Status, Topology, Until};

const CONFIG: &str = include_str!("demo.yaml");
const SOURCE: &str = "shop.public.customers";
const PATIENCE: Duration = Duration::from_secs(60);

/// What happens, the day of 2025 on which it does, Debezium's `op`, and the row's id, name, tier and phone.
type Scene = (&'static str, i64, &'static str, (i64, &'static str, &'static str, &'static str));

#[rustfmt::skip]
const STORY: [Scene; 7] = [
    ("Northwind signs up", 5, "c", (1, "Northwind", "silver", "555-0100")),
    ("Globex signs up", 20, "c", (2, "Globex", "bronze", "555-0142")),
    ("Northwind moves up a tier, which makes a new version", 63, "u", (1, "Northwind", "gold", "555-0100")),
    ("Northwind's phone changes, which is only overwritten", 94, "u", (1, "Northwind", "gold", "555-0199")),
    ("The connector restarts and resends the change of tier", 63, "u", (1, "Northwind", "gold", "555-0100")),
    ("Globex is deleted", 151, "d", (2, "Globex", "bronze", "555-0142")),
    ("Globex comes back, after a gap", 243, "c", (2, "Globex", "bronze", "555-0142")),
];

#[derive(Debug, Args)]
pub struct Demo {
    /// Then stay up, with made-up traffic, and serve the status page
    #[arg(long)]
    serve: bool,
    /// The address to serve on [default: 127.0.0.1:9464, if that is free]
    #[arg(long, value_name = "ADDRESS", requires = "serve")]
    listen: Option<SocketAddr>,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<Ended> {
        let (broker, folder) = (MockCluster::new(1)?, tempfile::tempdir()?);
        let mut plan =
            Plan::parse("demo.yaml", &CONFIG.replace("embedded", &format!("\"{}\"", broker.bootstrap_servers())))?;
        (plan.state.dir, plan.http.listen) = (folder.path().into(), self.listen.or(plan.http.listen));
        let (kafka, dimension) = (plan.kafka()?, &plan.dimensions[0]);
        // This broker has no admin API, so the topics are made here instead of by the service's own set-up.
        let manifest = Manifest::new(dimension, 1, 1, Placement::Direct { topic: SOURCE.into() });
        let deployed = Deployed::new(&kafka.group, Binding::local(dimension.clone(), manifest));
        let output = &dimension.output;
        for topic in [SOURCE, &deployed.changelog, &deployed.inbox, &output.topics[0], &output.dead_letters] {
            broker.create_topic(topic, 1, 1)?;
        }
        let (settings, status) = (Settings::new(kafka)?, Arc::new(Status::new(&plan)));
        super::signals::shut_down_on_signals(status.clone())?;
        let (cluster, rocks) = (Cluster::connect(settings.clone())?, Service::open_disk(&plan)?);
        let service = Service::new(&plan, cluster.into(), rocks.into(), Topology::new(vec![deployed]), status.clone());

        let served = self.serve.then(|| crate::http::serve_with_page(&plan, status.clone()));
        let served = served.transpose().context("cannot serve the status page")?;
        let shown = CONFIG.split_once("dimensions:").map_or(CONFIG, |(_, dimensions)| dimensions);
        print(&format!("Running dimstream on an embedded Kafka broker, with this dimension:\n{shown}\n"))?;
        std::thread::scope(|scope| {
            let running = scope.spawn(|| service.run(Until::ShutDown));
            let told = tell(&settings, &output.topics[0], &status).and_then(|told| {
                let Some(address) = served else { return Ok(told) };
                print(&format!("\nThe status page is at http://{address}/#key=1 until you press Ctrl-C.\n"))?;
                traffic::keep_sending(&settings, &status)
            });
            status.shut_down();
            running.join().ok().context("the service failed")??;
            told
        })
    }
}

/// Sends each change as Debezium would, and prints the events that come back and the table that they add up to.
fn tell(settings: &Settings, output: &str, status: &Status) -> anyhow::Result<Ended> {
    let (mut producer, reader) = (Producer::new(settings, None, usize::MAX)?, Reader::new(settings)?);
    reader.start(&[(Partition::new(output, 0), 0)])?;
    let (mut rows, mut received) = (BTreeMap::new(), 0);
    for (sent, (what, day, op, (id, name, tier, phone))) in (1..).zip(STORY) {
        let row = json!({"id": id, "name": name, "tier": tier, "phone": phone});
        send(&mut producer, op, 1_735_722_000_000 + day * 86_400_000, &row)?;
        producer.flush()?;
        print(&format!("{sent}. {what}\n"))?;

        let (started, received_before) = (Instant::now(), received);
        while status.metrics.totals() != (sent, received) {
            if status.is_shutting_down() || started.elapsed() > PATIENCE {
                bail!("the demo was cut short");
            }
            let Some(batch) = reader.fetch(Duration::from_millis(20)) else { continue };
            for record in batch.deliveries(&Bump::new()).iter().flat_map(|delivery| delivery.records) {
                let mut event: Map<String, Json> = serde_json::from_slice(record.value.unwrap_or_default())?;
                print(&format!("   {}\n", Json::from(event.clone())))?;
                event.shift_remove("event");
                rows.insert((event["id"].as_i64(), event["version"].as_i64()), event);
                received += 1;
            }
        }
        print(if received == received_before { "   (no event)\n\n" } else { "\n" })?;
    }
    let header = rows.values().next().into_iter().flat_map(Map::keys).map(String::as_str);
    let table = screen::table(header, rows.values().map(|row| row.values().map(text_of).collect()));
    print(&format!("The last event of each surrogate key is the dimension table:\n{table}"))
}

/// The commit time serves as the log position too.
fn send(producer: &mut Producer, op: &str, millis: i64, row: &Json) -> anyhow::Result<()> {
    let source = json!({"ts_ms": millis, "sequence": format!("[\"{millis}\",\"{millis}\"]")});
    let change = json!({if op == "d" { "before" } else { "after" }: row, "source": source, "op": op});
    let key = json!({"id": row["id"]}).to_string();
    Ok(producer.send(SOURCE, 0, &[(key.as_bytes(), change.to_string().as_bytes())])?)
}
