//! The status page in a real browser.

use super::status_api::{ON_LOOPBACK, serving};
use super::*;

const MARKUP: &str = r#"</td><img src=x onerror="window.ran=1"><script>window.ran=1</script>&amp;"#;
/// A JavaScript number would round it.
const ID: i64 = 9_007_199_254_740_993;

#[test]
fn the_page_draws_a_dimension_and_shows_values_only_as_text() {
    let project = customers("keyed: true", 2);
    let records = vec![
        keyed(json!({"id": ID, "tier": "silver", "phone": "", MARKUP: 1})).at("2024-01-01T00:00:00Z"),
        tier(ID, MARKUP).at("2024-02-01T00:00:00Z"),
        Record::tombstone(json!({"id": ID})).at("2024-03-01T00:00:00Z"),
        tier(ID, "a\u{202e}b\u{1b}").at("2024-04-01T00:00:00Z"),
        keyed(json!({"id": MARKUP})),
    ];
    let mut service = serving(&project, &format!("token: sésame, {ON_LOOPBACK}"), records);
    let mut browser = Browser::start();
    browser.open(&service.url(&format!("/#key={ID}")));

    browser.wait_for_text("#timeline", "needs the token");
    browser.wait_for_text("#dimensions", "running");
    browser.wait_for_text("#trend", "4 changed, 1 rejected");
    wait_until("the workers to share the partitions", || browser.texts("#partitions .pill") == ["running", "running"]);
    assert_eq!(browser.texts("#mapping .pill"), ["key", "history", "overwrite"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('#mapping path').length"), 3);
    assert_eq!(browser.texts("#mapping .unused .code"), [MARKUP]);

    browser.enter("#token", "sésame");
    browser.wait_for_text("#dead-letters", "wrong_type");
    browser.wait_for_text("#timeline td", &ID.to_string());
    assert_eq!(browser.texts("#timeline mark"), [MARKUP, r"a\u{202e}b\u{1b}"]);
    assert_eq!(browser.texts(".band b"), ["v1", "v2 · tier", "absent", "v3 · tier"]);

    browser.enter("#as-of", "2024-02-15");
    browser.wait_for_text("#timeline tr.marked", MARKUP);
    browser.enter("#key input", "7");
    browser.wait_for_text("#timeline", "no member with that key");
    browser.wait_for_text("figure .axis", "peak");

    service.stop(Signal::Term).exits(0);
    browser.wait_for_text("#trouble", "does not answer");
    assert_eq!(
        browser.evaluate("[window.ran ?? 0, document.images.length, document.scripts.length]"),
        json!([0, 0, 1])
    );
    assert_eq!(browser.faults(), [&Value::Null; 0]);
    let urls = browser.requested_urls();
    assert!(!urls.is_empty() && urls.iter().all(|url| url.starts_with(&service.url("/"))), "{urls:?}");
}

#[test]
fn the_demo_stays_up_and_serves_the_page() {
    let address = format!("127.0.0.1:{}", free_port());
    let mut demo = Process::start(dimstream().args(["demo", "--serve", "--listen", &address]));
    let link = format!("http://{address}/#key=1");
    demo.wait_for("the link", |demo| demo.stdout().contains(&link).then_some(()));
    let mut browser = Browser::start();
    browser.open(&link);

    browser.wait_for_text("#timeline mark", "gold");
    browser.wait_for_text("#dead-letters", "wrong_type");
    let outcome = demo.stop(Signal::Int).exits(0);
    assert!(!outcome.log.contains("WARN"), "{}", outcome.log);
}
