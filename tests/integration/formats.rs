//! Every build opens what the builds before it stored. See tests/formats/README.md.

mod freeze;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use dimstream::state::{FORMAT, Key};
use serde_json::Value;

use crate::support::*;

const DIMENSIONS: [&str; 3] = ["customer", "product", "store"];
/// A sample is old, and must not be deleted for that.
const BROKER_SETTINGS: &str = "log.retention.ms=-1";

#[test]
fn the_samples_of_every_format_open_and_carry_on() {
    if !folder(FORMAT).exists() {
        freeze::write_sample(&folder(FORMAT));
        panic!("format {FORMAT} had no sample; read the one now in {}, and commit it", folder(FORMAT).display());
    }
    for format in 1..=FORMAT {
        let (sample, deployment) = (folder(format), Deployment::thaw(&folder(format)));
        let expected = |dimension, stage| -> Vec<Value> {
            let rows = fs::read_to_string(sample.join(format!("{dimension}.{stage}.jsonl"))).unwrap();
            rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
        };
        deployment.assert_holds_every_kind_of_record(format);
        for dimension in DIMENSIONS {
            assert_eq!(deployment.export(dimension).json_lines(), expected(dimension, "frozen"), "{dimension}");
        }

        let log = deployment.carry_on(&sample).log;
        assert!(!log.contains("corrupt"), "the state folder was not used:\n{log}");
        for dimension in DIMENSIONS {
            let table = deployment.export(dimension).json_lines();
            // Which key a new version gets is no promise. That it is unused, and that the old ones stay, is.
            assert_eq!(without_keys(&table), without_keys(&expected(dimension, "next")), "{dimension}");
            let (now, frozen) = (by_key(&table), expected(dimension, "frozen"));
            assert_eq!(now.len(), table.len(), "{dimension} has a surrogate key twice");
            for (key, old) in by_key(&frozen) {
                assert_eq!(now[&key]["id"], old["id"], "{dimension} has moved surrogate key {key}");
            }
            if dimension != "store" {
                let published = fold(&deployment.kafka.read(&format!("dim.{dimension}")));
                assert_eq!(by_key(&published), now, "the events of {dimension} do not add up to its table");
            }
        }
    }
}

fn folder(format: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{format}"))
}

fn by_key(table: &[Value]) -> BTreeMap<i64, &Value> {
    table.iter().map(|row| (row["surrogate_key"].as_i64().unwrap(), row)).collect()
}

fn without_keys(table: &[Value]) -> Vec<Value> {
    let mut table = table.to_vec();
    table.iter_mut().for_each(|row| row["surrogate_key"] = Value::Null);
    table
}

/// A broker of its own, and a working folder.
struct Deployment {
    project: Project,
    kafka: Cluster,
}

impl Deployment {
    fn new(sample: &Path, kafka: Cluster) -> Self {
        let config = fs::read_to_string(sample.join("dimstream.yaml")).unwrap();
        Self { project: Project::new(&config.replace("$BROKERS", kafka.brokers())), kafka }
    }

    fn thaw(sample: &Path) -> Self {
        let unpack = |archive: &str, into: &Path| {
            Process::run(Command::new("tar").arg("-xzf").arg(sample.join(archive)).current_dir(into)).exits(0);
        };
        let kafka = Cluster::start_with(1, |node| {
            unpack("kafka.tar.gz", node.folder());
            BROKER_SETTINGS.into()
        });
        let deployment = Self::new(sample, kafka);
        unpack("state.tar.gz", &deployment.project.path(""));
        deployment
    }

    fn export(&self, dimension: &str) -> Outcome {
        self.project.run(&["export", "--dimension", dimension]).exits(0)
    }

    /// Takes lines of topic, key and value, with tabs between.
    fn produce(&self, lines: &str) {
        let mut records = BTreeMap::<_, Vec<_>>::new();
        for line in lines.lines() {
            let [topic, key, value]: [&str; 3] = line.split('\t').collect::<Vec<_>>().try_into().unwrap();
            records.entry(topic).or_default().push(Record::new(key, value));
        }
        records.into_iter().for_each(|(topic, records)| self.kafka.produce(topic, records));
    }

    fn apply_snapshot(&self, day: &str, rows: &str) {
        self.project.run_with_stdin(&["apply", "--dimension=store", "--snapshot", "--as-of", day, "-"], rows).exits(0);
    }

    fn carry_on(&self, sample: &Path) -> Outcome {
        self.apply_snapshot("2025-01-01", &fs::read_to_string(sample.join("next.csv")).unwrap());
        self.produce(&fs::read_to_string(sample.join("next.tsv")).unwrap());
        self.project.catch_up()
    }

    fn assert_holds_every_kind_of_record(&self, format: u8) {
        let topics = ["catalog", "customer.changelog.1", "product.changelog.1", "product.inbox.1"];
        let [catalog, customers, products, letters] = topics.map(|topic| self.kafka.read(&format!("sample.{topic}")));
        for records in [&catalog, &customers, &products, &letters] {
            let formats: Vec<_> = records.iter().filter_map(|record| record.value.as_ref()?.first()).collect();
            assert!(!formats.is_empty() && formats.iter().all(|own| **own == format), "{formats:?}");
        }
        let is_page = |record: &Record| matches!(record.key.as_deref().and_then(Key::decode), Some(Key::Page(..)));
        assert!(customers.iter().any(is_page) && products.iter().any(is_page));
    }
}
