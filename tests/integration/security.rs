//! Logins and ACLs, on a real broker.

mod broker;

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Instant;

use serde_json::json;

use self::broker::{SECRET, TOKEN_SECONDS, TokenServer, secured};
use crate::support::*;

/// Deployments that have all the documented ACLs.
const TRUSTED: [&str; 6] = ["scram512", "scram256", "plain", "mutual", "oauth", "refused"];

/// Deployments that lack one: the row of the documented table, the operation, and what the message must say.
const LACKING: [(&str, usize, &str, &[&str]); 9] = [
    ("unread", 0, "Read", &["unread-shop.in", "Read on sources"]),
    ("uncreated", 1, "Create", &["create topic uncreated-dim.customer", "lacks an ACL"]),
    ("unwritten", 1, "Write", &["Write and DescribeConfigs on outputs"]),
    ("undescribed", 1, "DescribeConfigs", &["undescribed-dim.customer", "DescribeConfigs"]),
    ("unrestored", 2, "Read", &["read unrestored-dimstream.", "lacks an ACL"]),
    ("uncataloged", 2, "Write", &["write to uncataloged-dimstream.catalog", "lacks an ACL"]),
    ("ungrouped", 3, "Read", &["Read ACL on the group"]),
    ("uncommitted", 4, "Write", &["transactional id uncommitted-dimstream.", "Write ACL"]),
    ("untrimmed", 2, "Delete", &["delete records of untrimmed-dimstream.", "lacks an ACL"]),
];

/// Grants what the table in the docs lists, with each deployment's name before each resource's.
static GRANTED: LazyLock<()> = LazyLock::new(|| {
    let table = include_str!("../../docs/security.md").lines().map(|line| line.split('|').map(str::trim).collect());
    let rows = table.filter(|cells: &Vec<_>| matches!(cells.get(2), Some(&("prefixed" | "literal"))));
    // One call of the tool grants one operation on many resources.
    let mut calls = BTreeMap::<_, Vec<String>>::new();
    for (index, cells) in rows.enumerate() {
        for operation in cells[4].split(", ") {
            let others = LACKING.iter().filter(|lacks| (lacks.1, lacks.2) != (index, operation)).map(|lacks| lacks.0);
            let resource = |name| [format!("--{}", cells[1]), format!("{name}-{}", cells[3].trim_matches('`'))];
            calls.entry((cells[2], operation)).or_default().extend(others.chain(TRUSTED).flat_map(resource));
        }
    }
    // Read and Write imply Describe. With that alone, these two get as far as the reading and the writing.
    calls.insert(
        ("prefixed", "Describe"),
        ["--topic", "unread-shop.", "--topic", "unwritten-dim."].map(String::from).into(),
    );
    thread::scope(|scope| {
        for ((pattern, operation), resources) in &calls {
            let grant = ["--add", "--allow-principal", "User:etl", "--resource-pattern-type", pattern, "--operation"];
            let arguments: Vec<_> =
                grant.into_iter().chain([*operation]).chain(resources.iter().map(|r| &**r)).collect();
            scope.spawn(move || secured().cluster.tool("org.apache.kafka.tools.AclCommand", &arguments));
        }
    });
});

fn config(name: &str, port: u16, properties: &str) -> String {
    format!(
        "http: {{listen: \"127.0.0.1:${{HTTP_PORT}}\"}}
workers: 1
kafka:
  brokers: 127.0.0.1:{port}
  group: {name}-dimstream
  properties: {{{properties}}}
dimensions:
  customer:
    key: [id]
    columns: {{id: long, tier: string}}
    sources: [{{topic: {name}-shop.in}}]
    output: {{topic: {name}-dim.customer}}"
    )
}

/// A project whose source has one row and one record for the dead letters.
fn deployment(name: &str, port: u16, properties: &str) -> Project {
    LazyLock::force(&GRANTED);
    secured().cluster.create_topic(&format!("{name}-shop.in"), 1);
    send(name, "gold");
    secured().cluster.produce(&format!("{name}-shop.in"), [Record::unkeyed("no JSON")]);
    let project = Project::new(&config(name, port, properties));
    project.write("secret", format!("{SECRET}\n"));
    project
}

fn send(name: &str, tier: &str) {
    secured().cluster.produce(&format!("{name}-shop.in"), [Record::unkeyed(json!({"id": 1, "tier": tier}))]);
}

fn tls(protocol: &str, authority: &str) -> String {
    format!("security.protocol: {protocol}, ssl.ca.location: {}", secured().key_file(authority))
}

fn password_login(mechanism: &str, password: &str) -> String {
    format!("{}, sasl.mechanism: {mechanism}, sasl.username: etl, sasl.password: {password}", tls("SASL_SSL", "ca.pem"))
}

fn certificate_login(name: &str, password: &str) -> String {
    let [certificate, key] = ["pem", "key"].map(|ending| secured().key_file(&format!("{name}.{ending}")));
    let tls = tls("SSL", "ca.pem");
    format!("{tls}, ssl.certificate.location: {certificate}, ssl.key.location: {key}, ssl.key.password: {password}")
}

fn oauth_login(tokens: &TokenServer, secret: &str) -> String {
    format!(
        "{}, sasl.mechanism: OAUTHBEARER, sasl.oauthbearer.method: oidc, sasl.oauthbearer.token.endpoint.url: '{}', \
         sasl.oauthbearer.client.id: etl, sasl.oauthbearer.client.secret: {secret}",
        tls("SASL_SSL", "ca.pem"),
        tokens.url
    )
}

/// With all the logging that can be had.
fn talkative(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(arguments);
    command.args(["--log-level", "trace"]).env("KAFKA_SECRET", SECRET).env("no_proxy", "127.0.0.1");
    command
}

/// The one message that a command failed with.
#[track_caller]
fn refusal(project: &Project, code: i32) -> String {
    let log = Process::run(&mut talkative(project, &["run", "--until-caught-up"])).exits(code).log;
    assert!(!log.contains(SECRET), "a secret is in the log:\n{log}");
    let loud = |line: &&str| !["TRACE", "DEBUG", "INFO"].iter().any(|level| line.contains(level));
    let message = log.lines().rfind(loud).unwrap();
    // A dimension that stops is logged at once and named again at the exit.
    let is_same = |line: &str| line.ends_with(message.trim_start_matches("error: "));
    assert!(log.lines().filter(loud).all(is_same), "not one message:\n{log}");
    message.to_owned()
}

#[test]
fn every_login_works_with_the_documented_acls() {
    let (sasl, mutual) = (secured().sasl_port, secured().mutual_port);
    let logins = [
        ("scram512", sasl, password_login("SCRAM-SHA-512", "${file:secret}")),
        ("scram256", sasl, password_login("SCRAM-SHA-256", "${KAFKA_SECRET}")),
        ("plain", sasl, password_login("PLAIN", "${KAFKA_SECRET}")),
        ("mutual", mutual, certificate_login("etl", "${file:secret}")),
    ];
    thread::scope(|scope| {
        for (name, port, login) in &logins {
            scope.spawn(move || {
                let project = deployment(name, *port, &format!("{login}, debug: 'conf,security'"));
                let log = Process::run(&mut talkative(&project, &["run", "--until-caught-up"])).exits(0).log;
                assert!(!log.contains(SECRET) && !log.contains("WARN Kafka"), "{log}");
                let read = |topic: &str| secured().cluster.read(&format!("{name}-dim.{topic}"));
                assert_eq!(pick(&fold(&read("customer")), &["id", "tier"]), json!([[1, "gold"]]));
                assert_eq!(read("customer.dead-letters").len(), 1);
            });
        }
    });
}

#[test]
fn every_client_renews_its_oauth_token_after_an_outage_of_the_token_server() {
    let tokens = TokenServer::start();
    let project = deployment("oauth", secured().sasl_port, &oauth_login(&tokens, "${file:secret}"));
    let mut service = Service::start(&mut talkative(&project, &["run"]));
    service.wait_until_ready();
    secured().cluster.read_at_least("oauth-dim.customer", 1);
    tokens.is_down.store(true, Ordering::Relaxed);
    let outage = Instant::now();
    service.wait_for_log("cannot log in");
    tokens.is_down.store(false, Ordering::Relaxed);
    // The broker ends a session with its token, so the next change gets through only on new ones.
    wait_until("the first tokens to expire", || outage.elapsed().as_secs() > TOKEN_SECONDS.into());
    send("oauth", "silver");
    let events = || secured().cluster.read_so_far("oauth-dim.customer").len();
    service.wait_for("the change's two events", |_| (events() == 3).then_some(()));
    assert!(!service.stop(Signal::Term).exits(0).log.contains(SECRET));
}

#[test]
fn a_refused_login_is_one_message_without_the_secret() {
    let (sasl, mutual, tokens) = (secured().sasl_port, secured().mutual_port, TokenServer::start());
    let wrong = "${KAFKA_SECRET}4";
    let refusals = [
        (sasl, password_login("SCRAM-SHA-512", wrong), 1, "check the login"),
        (sasl, password_login("PLAIN", wrong), 1, "check the login"),
        (sasl, oauth_login(&tokens, wrong), 1, "etl:[hidden]"),
        (mutual, tls("SSL", "stranger.pem"), 1, "check the TLS settings"),
        (mutual, certificate_login("stranger", "none"), 1, "check the TLS settings"),
        (mutual, certificate_login("etl", wrong), 1, "ssl.key.location"),
        (sasl, "sasl.username: etl, sasl.password: ${KAFKA_SECRET}".into(), 2, "without `security.protocol`"),
        (sasl, tls("SASL_SSL", "ca.pem"), 2, "set `sasl.mechanism`"),
    ];
    thread::scope(|scope| {
        for (port, login, code, expected) in &refusals {
            scope.spawn(move || {
                let message = refusal(&Project::new(&config("refused", *port, login)), *code);
                assert!(message.contains(expected), "{expected:?} is not in: {message}");
            });
        }
    });
}

#[test]
fn each_missing_acl_is_one_message_that_names_it() {
    thread::scope(|scope| {
        for (name, _, operation, expected) in LACKING {
            scope.spawn(move || {
                let project = deployment(name, secured().sasl_port, &password_login("SCRAM-SHA-512", "${file:secret}"));
                let message = refusal(&project, (operation != "Delete").into());
                assert!(expected.iter().all(|part| message.contains(part)), "{expected:?} are not in: {message}");
            });
        }
    });
}
