//! Headless Chromium, driven through the DevTools protocol: JSON messages on a socket, each ended by a zero byte.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{PATIENCE, Process, temp_folder, wait_for};

/// One tab, which can reach nothing but 127.0.0.1.
pub struct Browser {
    socket: BufReader<UnixStream>,
    session: Value,
    calls: u64,
    /// Every notification so far.
    events: Vec<Value>,
    _process: Process,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let ((ours, theirs), profile) = (UnixStream::pair().unwrap(), temp_folder());
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut command = Command::new("sh");
        // Chromium reads descriptor 3 and writes 4. Its sandbox refuses root, and it opens only our own page.
        command.args(["-c", r#"exec chromium-headless-shell "$@" 3<&0 4>&0"#, "sh", "--remote-debugging-pipe"]);
        command.args(["--no-sandbox", "--disable-gpu", "--no-proxy-server", "--window-size=1280,900"]);
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        command.arg(format!("--user-data-dir={}", profile.path().display())).stdin(OwnedFd::from(theirs));
        let (socket, _process) = (BufReader::new(ours), Process::start(&mut command));
        drop(command);
        let mut browser = Self { socket, session: Value::Null, calls: 0, events: vec![], _process, _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attach = json!({"targetId": target, "flatten": true});
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    /// The text of each element that a selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts =
            self.evaluate(&format!("[...document.querySelectorAll({})].map(e => e.innerText)", json!(selector)));
        serde_json::from_value(texts).unwrap()
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, selector: &str, text: &str) {
        wait_for(&format!("{text:?} in {selector}"), || {
            self.texts(selector).into_iter().find(|own| own.contains(text))
        });
    }

    /// Replaces what an input holds, as a user would, and presses Enter.
    pub fn enter(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!("(e => (e.focus(), e.select()))(document.querySelector({}))", json!(selector)));
        self.call("Input.insertText", json!({"text": text}));
        self.call("Input.dispatchKeyEvent", json!({"type": "char", "text": "\r"}));
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    /// Uncaught exceptions, and what the content security policy has blocked.
    pub fn faults(&self) -> Vec<&Value> {
        let is_fault = |event: &&Value| {
            event["method"] == "Runtime.exceptionThrown" || event["params"]["entry"]["source"] == "security"
        };
        self.events.iter().filter(is_fault).collect()
    }

    pub fn requested_urls(&self) -> Vec<&str> {
        self.events.iter().filter_map(|event| event["params"]["request"]["url"].as_str()).collect()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        self.socket.get_mut().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.socket.read_until(0, &mut bytes).unwrap();
            let mut message: Value = serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium ended")).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }
}
