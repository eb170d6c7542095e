//! Starts the real binary as a node would start a pod's container, with a folder for its file system.

use std::fs;

use tempfile::TempDir;

use super::*;

pub struct Container {
    pub process: Process,
    pub root: TempDir,
    pub spec: Value,
    port: u16,
}

impl Container {
    pub fn start(cluster: &Kubernetes, pod: &Value) -> Self {
        let (root, spec, port) = (temp_folder(), pod["spec"]["containers"][0].clone(), free_port());
        let inside = |path: &str| root.path().join(path.trim_start_matches('/'));
        let secret = |name: &Value, key: &str| {
            let encoded = cluster.get(&format!("secret/{}", text(name)))["data"][key].take();
            String::from_utf8(base64_simd::STANDARD.decode_to_vec(text(&encoded)).unwrap()).unwrap()
        };
        for mount in items(&spec["volumeMounts"]) {
            let folder = inside(text(&mount["mountPath"]));
            fs::create_dir_all(&folder).unwrap();
            let volume = items(&pod["spec"]["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
            if let Some(name) = volume["configMap"]["name"].as_str() {
                for (file, contents) in cluster.get(&format!("configmap/{name}"))["data"].as_object().unwrap() {
                    fs::write(folder.join(file), text(contents)).unwrap();
                }
            }
        }
        let mut command = dimstream();
        command.env_clear().args(items(&spec["args"]).map(text)).current_dir(&root);
        // A pod has a network of its own, which a free port on loopback stands for.
        let address = format!("0.0.0.0:{}", spec["ports"][0]["containerPort"]);
        for variable in items(&spec["env"]) {
            let (reference, field) = (&variable["valueFrom"]["secretKeyRef"], &variable["valueFrom"]["fieldRef"]);
            let value = match variable["value"].as_str() {
                Some(path) if path.starts_with('/') => inside(path).display().to_string(),
                Some(value) => value.replace(&address, &format!("127.0.0.1:{port}")),
                None if field.is_null() => secret(&reference["name"], text(&reference["key"])),
                None => text(text(&field["fieldPath"]).split('.').fold(pod, |object, name| &object[name])).into(),
            };
            command.env(text(&variable["name"]), value);
        }
        Self { process: Process::start(&mut command), root, spec, port }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    #[track_caller]
    pub fn pass_probes(&mut self) {
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let request = &self.spec[probe]["httpGet"];
            assert_eq!(request["port"], self.spec["ports"][0]["name"]);
            let url = self.url(text(&request["path"]));
            self.process.wait_for(probe, |_| http_get(&url).filter(|response| response.status == 200));
        }
    }
}
