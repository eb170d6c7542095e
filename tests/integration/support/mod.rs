//! Real servers on free loopback ports, and the `dimstream` binary as a user runs it.
//!
//! ```ignore
//! let project = Project::with_input(&config_with_columns("{id: long, tier: string}", "", &[]), 3);
//! project.send([tier(1, "gold")]);
//! project.catch_up();
//! let table = fold(&project.events());
//! ```
//!
//! A helper that cannot do its job panics, with the server's log where there is one.

mod browser;
mod cluster;
mod connect;
mod customers;
mod http;
mod java;
mod kubernetes;
mod mariadb;
mod postgres;
mod process;
mod project;
mod record;
mod registry;
pub mod stand_in;
mod tls;
mod topics;

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub use self::browser::Browser;
pub use self::cluster::{Cluster, kafka};
pub use self::connect::Connect;
pub use self::customers::{config_with_columns, config_with_sources, envelope, keyed, tier};
pub use self::http::{Response, http, http_get, http_get_with};
pub use self::kubernetes::{Kubernetes, kubernetes_program};
pub use self::mariadb::MariaDb;
pub use self::postgres::Postgres;
pub use self::process::{Outcome, Process, Signal, temp_folder};
pub use self::project::{Project, SHORT_SESSION, Service, dimstream};
pub use self::record::{Record, by_member, fold, pick};
pub use self::registry::Registry;
pub use self::tls::certify;
pub use self::topics::Kafka;

/// How long anything may take before the test fails. Generous, since it only matters on a failure or a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A name that no other test of this run has, fit for a topic, a group or a database.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A loopback port that nothing listens on. It lies below the range that the kernel gives to outgoing connections, so
/// it is still free when its server has started, or starts again.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(10_000..30_000)));
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("the search is endless")
}

/// The folder that one of the `scripts/fetch-*` prints, having fetched its contents on first need.
fn fetched(script: &str, what: &str) -> PathBuf {
    // Two Maven runs at once can corrupt their shared repository.
    static FETCHING: Mutex<()> = Mutex::new(());
    let _alone = FETCHING.lock();
    let script = format!("{}/scripts/{script}", env!("CARGO_MANIFEST_DIR"));
    let output = Command::new(script).arg(what).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "cannot fetch {what}");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// Asks `probe` until it has an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = probe() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Tells a test's other threads to end, even if it fails.
pub struct SetOnDrop<'f>(pub &'f AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
