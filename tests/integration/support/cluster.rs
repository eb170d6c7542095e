//! Real Kafka brokers.

use std::fs;
use std::net::TcpStream;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

use super::java::kafka_class;
use super::{Kafka, Process, Signal, free_port, temp_folder};

/// The broker that all tests share. Give topics and groups [`unique`](super::unique) names, as a `Project` does.
pub fn kafka() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(1, ""));
    &SHARED
}

/// Brokers that are also the controllers. It dereferences to a client for them.
pub struct Cluster {
    client: Kafka,
    nodes: Vec<Node>,
}

pub struct Node {
    process: Option<Process>,
    /// Its place in the cluster, from 0, and its `node.id`.
    pub id: usize,
    port: u16,
    controller_port: u16,
    folder: TempDir,
}

impl Cluster {
    /// A private cluster. `settings` are lines of `server.properties`, which override ours.
    pub fn start(size: usize, settings: &str) -> Self {
        Self::start_with(size, |_| settings.to_owned())
    }

    /// For settings that differ by broker, such as a listener added to [`Node::listeners`].
    pub fn start_with(size: usize, settings: impl Fn(&Node) -> String) -> Self {
        let node =
            |id| Node { process: None, id, port: free_port(), controller_port: free_port(), folder: temp_folder() };
        let mut nodes: Vec<_> = (0..size).map(node).collect();
        let voters: Vec<_> =
            nodes.iter().map(|node| format!("{}@127.0.0.1:{}", node.id, node.controller_port)).collect();
        // Kafka takes 16 bytes in unpadded base64.
        let cluster_id = base64_simd::URL_SAFE_NO_PAD.encode_to_string(uuid::Uuid::new_v4());
        for node in &mut nodes {
            fs::write(node.settings_file(), node.default_settings(&voters) + &settings(node)).unwrap();
            let mut format = kafka_class("kafka.tools.StorageTool");
            format.args(["format", &format!("--cluster-id={cluster_id}"), "-c"]).arg(node.settings_file());
            // `settings` may have put another broker's data there.
            if !node.folder().join("data").exists() {
                Process::run(&mut format).exits(0);
            }
            node.launch();
        }
        nodes.iter_mut().for_each(Node::wait_until_listening);
        let addresses: Vec<_> = nodes.iter().map(Node::address).collect();
        let client = Kafka::connect(&addresses.join(","));
        client.wait_for_brokers(size);
        Self { client, nodes }
    }

    pub fn node(&self, id: usize) -> &Node {
        &self.nodes[id]
    }

    /// SIGKILL for a crash, SIGTERM for a clean shutdown. Returns when the broker has exited.
    pub fn stop(&mut self, id: usize, signal: Signal) {
        self.nodes[id].process.take().expect("the broker is not running").stop(signal);
    }

    /// Starts a stopped broker again, on the same ports and data, and waits until it serves.
    pub fn restart(&mut self, id: usize) {
        self.nodes[id].launch();
        self.nodes[id].wait_until_listening();
        self.client.wait_for_brokers(self.nodes.iter().filter(|node| node.process.is_some()).count());
    }

    /// Runs one of Kafka's command-line tools, such as `org.apache.kafka.tools.ConfigCommand`, and gives what it printed.
    pub fn tool(&self, class: &str, arguments: &[&str]) -> String {
        Process::run(kafka_class(class).args(["--bootstrap-server", self.brokers()]).args(arguments)).exits(0).stdout
    }
}

impl Deref for Cluster {
    type Target = Kafka;

    fn deref(&self) -> &Kafka {
        &self.client
    }
}

impl Node {
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn listeners(&self) -> String {
        format!("PLAINTEXT://{},CONTROLLER://127.0.0.1:{}", self.address(), self.controller_port)
    }

    /// Holds the settings, and the topics' files under `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn settings_file(&self) -> PathBuf {
        self.folder().join("server.properties")
    }

    fn default_settings(&self, voters: &[String]) -> String {
        let replicas = voters.len().min(3);
        let in_sync = replicas / 2 + 1;
        format!(
            "process.roles=broker,controller
             node.id={id}
             controller.quorum.voters={voters}
             controller.listener.names=CONTROLLER
             listeners={listeners}
             log.dirs={folder}/data
             default.replication.factor={replicas}
             min.insync.replicas={in_sync}
             offsets.topic.replication.factor={replicas}
             offsets.topic.num.partitions=2
             transaction.state.log.replication.factor={replicas}
             transaction.state.log.min.isr={in_sync}
             transaction.state.log.num.partitions=2
             group.initial.rebalance.delay.ms=0
             group.min.session.timeout.ms=1000
             auto.create.topics.enable=false
             log.cleaner.dedupe.buffer.size=8388608
             ",
            id = self.id,
            voters = voters.join(","),
            listeners = self.listeners(),
            folder = self.folder().display(),
        )
    }

    fn launch(&mut self) {
        self.process = Some(Process::start(kafka_class("kafka.Kafka").arg(self.settings_file())));
    }

    fn wait_until_listening(&mut self) {
        let address = self.address();
        self.process.as_mut().unwrap().wait_for("a broker to listen", |_| TcpStream::connect(&address).ok());
    }
}
