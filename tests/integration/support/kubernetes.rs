//! A real Kubernetes control plane with no nodes: pods are admitted and created, but never run.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Outcome, Process, fetched, free_port, temp_folder};

pub struct Kubernetes {
    _servers: [Process; 3],
    folder: TempDir,
}

/// `helm`, `kubectl` or one of the servers, with no cluster to talk to.
pub fn kubernetes_program(name: &str) -> Command {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| fetched("fetch-tools", "kubernetes"));
    let mut command = Command::new(FOLDER.join(name));
    command.env_clear().env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
    command
}

impl Kubernetes {
    pub fn start() -> Self {
        let (folder, port) = (temp_folder(), free_port());
        let [etcd_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{
                "name": "test",
                "cluster": {"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true},
            }],
            "users": [{"name": "test", "user": {"token": "test"}}],
        });
        fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        fs::write(folder.path().join("tokens.csv"), "test,admin,1,system:masters").unwrap();
        Process::run(Command::new("openssl").args(["genrsa", "-out", "accounts.key"]).current_dir(&folder)).exits(0);
        let start = |name: &str, arguments: &str| {
            Process::start(kubernetes_program(name).args(arguments.split_whitespace()).current_dir(&folder))
        };
        let etcd = format!(
            "--listen-client-urls={etcd_url} --advertise-client-urls={etcd_url} --listen-peer-urls={peer_url}
             --election-timeout=100 --heartbeat-interval=10"
        );
        let api = format!(
            "--etcd-servers={etcd_url} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
             --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
             --service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.96.0.0/24"
        );
        let (etcd, mut api) = (start("etcd", &etcd), start("kube-apiserver", &api));
        api.wait_for("the API server", |_| {
            (Process::run(client(&folder, "kubectl").args(["get", "--raw", "/readyz"])).code == Some(0)).then_some(())
        });
        let controllers = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
                           --controllers=statefulset,serviceaccount,deployment,replicaset";
        Self { _servers: [start("kube-controller-manager", controllers), api, etcd], folder }
    }

    /// `helm` or `kubectl`, set to use this cluster.
    pub fn client(&self, name: &str) -> Command {
        client(&self.folder, name)
    }

    /// The arguments are split at spaces.
    pub fn kubectl(&self, arguments: &str) -> Outcome {
        Process::run(self.client("kubectl").args(arguments.split(' ')))
    }

    #[track_caller]
    pub fn create(&self, object: &Value) {
        let file = self.folder.path().join("object.json");
        fs::write(&file, object.to_string()).unwrap();
        Process::run(self.client("kubectl").args(["create", "--validate=false", "-f"]).arg(file)).exits(0);
    }

    /// `what` is such as `pod/NAME`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} -o json")).exits(0).stdout).unwrap()
    }
}

fn client(folder: &TempDir, name: &str) -> Command {
    let mut command = kubernetes_program(name);
    command.env("KUBECONFIG", folder.path().join("kubeconfig")).env("HOME", folder.path());
    command
}
