//! Finding schemas: framings, references, logins and TLS.

use std::fs;
use std::process::{Command, Stdio};

use dimstream::codec::Encoder;
use dimstream::registry::RegistryError;

use super::double::Double;
use super::*;
use crate::support::stand_in::response;

const GUID: &str = "b2a7d3c4-1111-4222-8333-0123456789ab";

fn gold() -> Result<Value, Undecoded> {
    Ok(json!({"id": 1, "tier": "gold"}))
}

fn double_with_customer() -> Double {
    let double = Double::start();
    double.hold(1, CUSTOMER);
    double
}

fn read_gold(registry: &str) -> Result<Value, Undecoded> {
    Probe::of_customers(registry).value(&customer(1, 1, "gold"))
}

#[track_caller]
fn assert_refused(decoded: Result<Value, Undecoded>, words: &str) {
    let Err(Undecoded::Registry(RegistryError::Refused(reason))) = &decoded else { panic!("{decoded:?}") };
    assert!(reason.contains(words) && !reason.contains("hunter2"), "{reason}");
}

#[test]
fn all_three_framings_are_read_and_each_schema_is_fetched_once() {
    let double = double_with_customer();
    double.answer(&format!("GET /schemas/guids/{GUID}"), 200, json!({"schema": CUSTOMER, "references": null}));
    let mut probe = Probe::of_customers(&double.config(""));
    let data = datum(CUSTOMER, json!({"id": 1, "tier": "gold"}));
    let guid = [&[1], &uuid::Uuid::parse_str(GUID).unwrap().as_bytes()[..]].concat();
    for id in [framed(1, &[]), guid] {
        assert_eq!(probe.value(&[&id[..], &data].concat()), gold());
        let header = |name| [Header { name, value: Some(&id) }];
        assert_eq!(probe.decode(None, Some(&data), &header(b"__value_schema_id")), gold());
        assert_eq!(probe.decode(Some(&data), None, &header(b"__key_schema_id")).unwrap()["deleted"], true);
    }
    assert_eq!(double.state().requests.len(), 2);
}

#[test]
fn references_are_followed_through_each_other_and_fetched_once() {
    let double = Double::start();
    let refer = |subjects: &[&str]| -> Value {
        subjects.iter().map(|subject| json!({"name": "n", "subject": subject, "version": 2})).collect()
    };
    let tier = json!({"type": "enum", "name": "Tier", "namespace": "shop", "symbols": ["silver", "gold"]});
    let plan = json!({"type": "record", "name": "shop.Plan", "fields": [{"name": "tier", "type": "Tier"}]});
    let root = json!({"type": "record", "name": "C", "fields": [
        {"name": "id", "type": "long"}, {"name": "plan", "type": "shop.Plan"}, {"name": "was", "type": "shop.Tier"}]});
    let stored = |schema: &Value, references| json!({"schema": schema.to_string(), "references": refer(references)});
    double.answer("GET /subjects/shop%2Ftier/versions/2", 200, stored(&tier, &[]));
    double.answer("GET /subjects/plan/versions/2", 200, stored(&plan, &["shop/tier"]));
    double.answer("GET /schemas/ids/1", 200, stored(&root, &["plan", "shop/tier"]));
    double.answer("GET /schemas/ids/2", 200, stored(&root, &["gone"]));

    let mut probe = Probe::new(&double.config(""), "{id: long, tier: {type: string, from: plan.tier}}", "");
    assert_eq!(probe.value(&framed(1, &[2, 2, 0])), gold());
    assert_eq!(double.state().requests.len(), 3);
    assert_refused(probe.value(&framed(2, &[2, 2, 0])), "version 2 of subject \"gone\"");
}

#[test]
fn an_unknown_id_is_the_records_fault_until_the_registry_has_it() {
    let double = Double::start();
    double.answer("GET /schemas/ids/2", 200, json!({"schema": "syntax = \"proto3\";", "schemaType": "PROTOBUF"}));
    let mut probe = Probe::of_customers(&double.config(""));
    for _ in 0..3 {
        assert_eq!(code_of(probe.value(&customer(1, 1, "gold"))), Code::UnknownSchema);
    }
    assert_eq!(double.state().requests.len(), 1, "the answer is remembered");
    assert_eq!(code_of(probe.value(&customer(2, 1, "gold"))), Code::UnknownSchema);
    assert_eq!(code_of(probe.value(&[1; 20])), Code::UnknownSchema, "in a registry that knows no GUIDs");
    assert_eq!(code_of(probe.value(br#"{"id":1}"#)), Code::Malformed);

    double.hold(1, CUSTOMER);
    wait_until("the id to be asked for again", || probe.value(&customer(1, 1, "gold")) == gold());
}

#[test]
fn a_wrong_path_is_not_taken_for_an_unknown_id() {
    let double = double_with_customer();
    let mut probe = Probe::of_customers(&double.config("").replace("/under/here", "/elsewhere"));
    assert_refused(probe.value(&customer(1, 1, "gold")), "check its `url`");
    assert_refused(probe.value(&[1; 20]), "check its `url`");
    assert_eq!(read_gold(&double.config("").replace("/here", "/here/")), gold());
}

#[test]
fn every_kind_of_login_is_sent_and_a_refused_one_is_not_quoted() {
    let (double, folder) = (double_with_customer(), temp_folder());
    double.state().login = Some(format!("Basic {}", base64_simd::STANDARD.encode_to_string("me:p@ss+&=")));
    assert_eq!(read_gold(&double.config("username: me, password: 'p@ss+&='")), gold());
    assert_eq!(read_gold(&double.config("").replace("//", "//me:p%40ss+&=@")), gold());
    assert_refused(read_gold(&double.config("").replace("//", "//me:hunter2@")), "refused the login");

    double.state().login = Some("Bearer first".into());
    assert_eq!(read_gold(&double.config("token: first")), gold());
    assert_refused(read_gold(&double.config("token: \"hunter2\\r\\nx-more: 1\"")), "not one line");

    let file = folder.path().join("token");
    let mut probe = Probe::of_customers(&double.config(&format!("token_file: {}", file.display())));
    for (id, token) in [(2, "second"), (3, "renewed")] {
        fs::write(&file, format!("{token}\n")).unwrap();
        double.state().login = Some(format!("Bearer {token}"));
        double.hold(id, CUSTOMER);
        assert_eq!(probe.value(&customer(id, 1, "gold")), gold());
    }
}

#[test]
fn tls_checks_the_server_and_can_prove_the_client() {
    let (folder, port) = (temp_folder(), free_port());
    ["server", "client"].into_iter().for_each(|name| certify(folder.path(), name, "-noenc"));
    fs::create_dir_all(folder.path().join("schemas/ids")).unwrap();
    fs::write(folder.path().join("schemas/ids/1"), response(200, &json!({"schema": CUSTOMER}))).unwrap();
    let identity = "-cert server.pem -key server.key -CAfile client.pem -Verify 1 -verify_return_error";
    let arguments = format!("s_server -HTTP -accept 127.0.0.1:{port} {identity}");
    let mut server =
        Process::start(Command::new("openssl").args(arguments.split(' ')).current_dir(&folder).stdin(Stdio::null()));
    server.wait_for("the TLS server", |_| std::net::TcpStream::connect(("127.0.0.1", port)).ok());

    let read = |files: &str| {
        let files = files.replace('~', &folder.path().to_string_lossy());
        read_gold(&format!("{{url: 'https://127.0.0.1:{port}', {files}}}"))
    };
    assert_eq!(read("ca_file: ~/server.pem, cert_file: ~/client.pem, key_file: ~/client.key"), gold());
    assert_refused(read("cert_file: ~/client.pem, key_file: ~/client.key"), "check `ca_file`");
    assert_refused(read("ca_file: ~/server.pem"), "`cert_file`");
    assert_refused(read("ca_file: ~/server.key"), "holds no certificate");
}

#[test]
fn a_login_that_may_only_read_uses_schemas_that_are_registered_already() {
    let double = Double::start();
    let dimension = "{key: id, columns: {id: long}, output: {topic: out, format: avro}}";
    let plan = Plan::parse("test", &format!("schema_registry: {}\ndimensions: {{d: {dimension}}}", double.config("")));
    let dimension = &plan.unwrap().dimensions[0];
    for part in ["key", "value"] {
        double.answer(&format!("POST /subjects/out-{part}/versions"), 403, json!({"error_code": 40301}));
        let refusal = Encoder::for_topics(dimension).unwrap_err().to_string();
        assert!(refusal.contains(&format!("write subject out-{part}")), "{refusal}");
        double.answer(&format!("POST /subjects/out-{part}"), 200, json!({"id": 7}));
    }
    Encoder::for_topics(dimension).unwrap();
}
