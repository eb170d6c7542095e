//! The output topic, loaded into PostgreSQL by Debezium's JDBC sink in Kafka Connect.

use serde_json::{Value, json};

use crate::support::*;

/// The connector's config is the one that the manual gives.
fn documented_connector() -> Value {
    let page = std::fs::read_to_string("docs/formats.md").unwrap();
    let block = page.split("```").find(|block| block.contains("JdbcSinkConnector")).unwrap();
    serde_json::from_str(block.trim_start_matches("json")).unwrap()
}

#[test]
fn debeziums_jdbc_sink_keeps_a_table_of_every_type() {
    let project = Project::on(
        kafka(),
        "dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string, active: boolean, visits: int, score: float, ratio: double, born: date,
              balance: 'decimal(38,4)', opens: time, token: uuid, photo: bytes, tags: json}
    sources: [{topic: $ID.in, time_column: at}]
    output: {topic: $ID.out, connect_schema: true}",
    );
    let send = |rows: &[Value]| project.send(rows.iter().map(Record::unkeyed));
    let tier = |tier: &str, at: &str| json!({"id": 2, "tier": tier, "balance": 0, "ratio": "NaN", "at": at});
    kafka().create_topic(&project.topic("in"), 1);
    send(&[
        json!({
            "id": 1, "tier": "Zoë \"Z\"", "active": true, "visits": -3, "score": 0.25, "ratio": 0.1, "born": "1969-07-20",
            "balance": "-9999999999999999999999999999999999.9999", "opens": "09:30:00.000001", "photo": "AP8=",
            "token": "0b9d3c1e-8a55-4c0e-9f6b-2f1f6f0a7c11", "tags": {"a": [1]}, "at": "2024-01-01T00:00:00.000001Z",
        }),
        tier("silver", "2024-01-01"),
        tier("gold", "2024-03-01"),
        json!({"id": 3, "score": "-Infinity", "ratio": "Infinity", "at": "2024-01-01"}),
    ]);
    let service = project.start(&["run"]);
    kafka().read_at_least(&project.topic("out"), 5);

    let postgres = Postgres::shared();
    let (database, mut connector) = (postgres.create_database(), documented_connector());
    postgres.connect("postgres").batch_execute(&format!("ALTER DATABASE {database} SET timezone = 'UTC'")).unwrap();
    connector["topics"] = project.topic("out").into();
    connector["connection.url"] = format!("jdbc:postgresql://127.0.0.1:{}/{database}", postgres.port).into();
    connector["connection.username"] = "postgres".into();
    Connect::shared().add(&project.id, &connector);
    let await_versions = |expected: Value| {
        wait_until("the sink to write the versions", || {
            let status = Connect::shared().request("GET", &format!("/connectors/{}/status", project.id), None);
            assert!(!status.body.contains("FAILED"), "{}", status.body);
            let query = "SELECT tier, valid_from::date, valid_to::date FROM dim_customer WHERE id = 2 ORDER BY version";
            !postgres.rows(&database, "SELECT 1 FROM pg_tables WHERE tablename = 'dim_customer'").is_empty()
                && pick(&postgres.rows(&database, query), &["tier", "valid_from", "valid_to"]) == expected
        });
    };
    await_versions(json!([["silver", "2024-01-01", "2024-03-01"], ["gold", "2024-03-01", null]]));
    // The late change makes the two gold versions one, which removes a row.
    send(&[tier("gold", "2024-01-01")]);
    await_versions(json!([["gold", "2024-01-01", null]]));

    let row = postgres.rows(&database, "SELECT balance::text AS exact, * FROM dim_customer WHERE id = 1").remove(0);
    let expected = json!({
        "exact": "-9999999999999999999999999999999999.9999", "balance": row["balance"], "surrogate_key": 1, "id": 1,
        "tier": "Zoë \"Z\"", "active": true, "visits": -3, "score": 0.25, "ratio": 0.1, "born": "1969-07-20",
        "opens": "09:30:00.000001", "photo": "\\x00ff", "token": "0b9d3c1e-8a55-4c0e-9f6b-2f1f6f0a7c11", "tags": {"a": [1]},
        "version": 1, "valid_from": "2024-01-01T00:00:00.000001+00:00", "valid_to": null, "is_current": true,
    });
    assert_eq!(row, expected);
    assert!(row["balance"].is_number());
    let floats = postgres.rows(&database, "SELECT score, ratio FROM dim_customer WHERE id > 1 ORDER BY id");
    assert_eq!(pick(&floats, &["score", "ratio"]), json!([[null, null], ["-Infinity", "Infinity"]]));
    assert_eq!(service.log().matches("NaN is published as null").count(), 1, "{}", service.log());
    Connect::shared().remove(&project.id);
}
