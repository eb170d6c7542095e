//! The Helm chart.

use std::process::Command;

use super::kubelet::Container;
use super::*;

const EXAMPLE: &str = "--set-file=config=config/debezium.yaml";
const EVERYTHING: &str = "
replicas: 2
workers: 1
resources: {requests: {memory: 600Mi}, limits: {memory: 600Mi}}
env: [{name: WAREHOUSE_URL, valueFrom: {secretKeyRef: {name: secrets, key: warehouse}}}]
secretMounts: [{secretName: secrets, mountPath: /etc/kafka-tls}]
http: {tokenSecret: {name: secrets}}
sinks: {dimensions: [customer]}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
tolerations: [{operator: Exists}]
";

fn helm(arguments: &[&str]) -> Outcome {
    Process::run(kubernetes_program("helm").args(arguments))
}

#[test]
fn the_chart_passes_lint_and_has_the_crates_version() {
    let project = Project::new(EVERYTHING);
    helm(&["lint", "--strict", "helm", EXAMPLE]).exits(0);
    helm(&["lint", "--strict", "helm", EXAMPLE, "-f", project.path("dimstream.yaml").to_str().unwrap()]).exits(0);
    let image = concat!("image: \"dimstream:", env!("CARGO_PKG_VERSION"), "\"");
    assert!(helm(&["template", "helm", EXAMPLE]).exits(0).stdout.contains(image));
}

#[test]
fn wrong_values_are_refused() {
    helm(&["template", "helm"]).exits(1).says("--set-file config=");
    for (value, named) in [
        ("replicaCount=2", "replicaCount"),
        ("persistence.sise=1Gi", "sise"),
        ("resources.limits.memory=2G", "/resources/limits/memory"),
        ("resources.limits=null", "limits"),
        ("stateMemoryPercent=100", "stateMemoryPercent"),
    ] {
        helm(&["template", "helm", EXAMPLE, "--set", value]).exits(1).says("schema").says(named);
    }
}

#[test]
fn the_chart_installs_under_the_restricted_level_and_its_pods_work() {
    let (cluster, project, (database, url)) = (Kubernetes::start(), Project::on(kafka(), DIMENSION), warehouse());
    project.write("dimstream.yaml", project.read("dimstream.yaml").replace("${HTTP_PORT}", "9464"));
    project.write("values.yaml", EVERYTHING);
    fill_input(&project);
    cluster.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted").exits(0);
    cluster
        .kubectl(&format!("create secret generic secrets --from-literal=token=sesame --from-literal=warehouse={url}"))
        .exits(0);
    ["ServiceMonitor", "PrometheusRule"].into_iter().for_each(|kind| cluster.create(&operator_definition(kind)));
    cluster.kubectl("wait --for=condition=Established crd --all").exits(0);
    let install = || {
        let mut helm = cluster.client("helm");
        helm.args(["upgrade", "--install", "dimstream", "helm", "-f"]).arg(project.path("values.yaml"));
        Process::run(helm.arg(format!("--set-file=config={}", project.path("dimstream.yaml").display()))).exits(0);
        cluster.get("statefulset/dimstream")["spec"]["template"].take()
    };
    let template = install();

    let pods = wait_for("the pods to be admitted", || {
        Some(cluster.get("pods")["items"].take()).filter(|pods| items(pods).count() == 3)
    });
    cluster.kubectl("run unrestricted --image=dimstream").exits(1).says("violates PodSecurity");
    assert_eq!(items(&cluster.get("persistentvolumeclaims")["items"]).count(), 2);
    for (object, selector, count) in [("service", "/spec/selector", 3), ("pdb", "/spec/selector/matchLabels", 2)] {
        let object = cluster.get(&format!("{object}/dimstream"));
        let labels = object.pointer(selector).unwrap().as_object().unwrap();
        let is_selected = |pod: &&Value| labels.iter().all(|(name, value)| pod["metadata"]["labels"][name] == *value);
        assert_eq!(items(&pods).filter(is_selected).count(), count);
    }
    let rules = cluster.get("prometheusrule/dimstream")["spec"].to_string();
    assert!(rules.contains(r#"{job=\"dimstream\", namespace=\"default\"}"#), "{rules}");
    project.write("rules.yaml", rules);
    Process::run(Command::new("promtool").args(["check", "rules"]).arg(project.path("rules.yaml"))).exits(0);
    let dashboard = cluster.get("configmap/dimstream-dashboard")["data"]["dimstream.json"].take();
    assert_eq!(text(&dashboard), std::fs::read_to_string("helm/files/dashboard.json").unwrap());

    let [mut service, mut sink] = [1, 2].map(|index| Container::start(&cluster, &pods[index]));
    service.pass_probes();
    sink.pass_probes();
    let rows = || Postgres::shared().rows(&database, "SELECT id, tier FROM dim_customer");
    wait_until("the row to reach the warehouse", || rows() == [json!({"id": 1, "tier": "gold"})]);
    let member = service.url("/api/dimensions/customer/versions?key=1");
    assert_eq!(http_get_with(&member, &[]).status, 401);
    let found = http_get_with(&member, &[("authorization", "Bearer sesame")]).body;
    assert!(found.contains(r#""tier":"gold","city":"Oslo""#), "the columns keep their order: {found}");
    assert!(
        items(&service.spec["env"]).any(|one| *one == json!({"name": "DIMSTREAM_STATE_MEMORY", "value": "300MiB"}))
    );
    assert!(service.root.path().join("var/lib/dimstream/service").is_dir());
    let transactions = kafka().tool("org.apache.kafka.tools.TransactionsCommand", &["list"]);
    assert!(transactions.contains(&format!("{}.dimstream-1-0", project.id)), "{transactions}");
    service.process.stop(Signal::Term).exits(0);
    sink.process.stop(Signal::Term).exits(0);

    project.write("dimstream.yaml", project.read("dimstream.yaml").replace("city", "town"));
    assert_ne!(install(), template, "a new config restarts the pods");
}

/// Stands for one of the Prometheus operator's resource types. It checks no fields.
fn operator_definition(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
