//! Members that do not fit in `state.memory`.

use super::*;

const MEMBERS: i64 = 2000;

#[test]
fn the_caches_leave_room_for_each_partition_and_evicted_members_are_found_again() {
    let config = format!("state: {{memory: 16MiB}}\nworkers: 1\n{}", customer_config("keyed: true", &[]));
    let project = Project::with_input(&config, 16);
    let phone = "5".repeat(8000);
    project.send((0..MEMBERS).map(|id| keyed(json!({"id": id, "tier": "a", "phone": phone}))));
    project.send((0..MEMBERS).map(|id| tier(id, "b")));

    let mut service = project.start(&["run"]);
    wait_until("every record to be counted", || service.metric("dimstream_records_total") == 2.0 * MEMBERS as f64);
    wait_until("members to reach the disk", || service.metric("dimstream_state_bytes") > 0.0);
    // Three quarters of the memory, less a quarter of a MiB for each partition.
    let cached = service.metric("dimstream_cache_bytes");
    assert!(cached > 0.0 && cached <= f64::from(8 << 20), "the caches hold {cached} bytes");

    let versions = (0..MEMBERS).flat_map(|id| [json!([id, 1, "a", phone]), json!([id, 2, "b", phone])]);
    assert!(version_fields(&project.topic("out"), &["id", "version", "tier", "phone"]) == Value::from_iter(versions));
}
