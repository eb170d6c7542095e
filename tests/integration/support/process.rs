//! Processes and folders that do not outlive the test run, even one that is killed.
//!
//! Destructors cannot promise that, and a shared server in a `static` has none. So each has a watchdog: a shell that
//! reads a pipe from this process, and cleans up when the pipe closes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::wait_for;

const LOG_TAIL_LINES: usize = 30;

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Term,
    Int,
    Quit,
    Kill,
    Stop,
    Cont,
}

impl Signal {
    fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

/// An empty folder, removed when dropped and at the latest when the run ends.
pub fn temp_folder() -> TempDir {
    static RUN: LazyLock<(TempDir, Child)> = LazyLock::new(|| {
        let folder = TempDir::with_prefix("dimstream-test-").unwrap();
        // PostgreSQL may run as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        // The pause lets the servers die first.
        let watchdog = watchdog(r#"sleep 1; rm -rf "$1""#, folder.path().to_str().unwrap());
        (folder, watchdog)
    });
    TempDir::new_in(&RUN.0).unwrap()
}

/// Leads a process group of its own, out of reach of the terminal's Ctrl-C.
fn watchdog(clean_up: &str, argument: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("read -r _; {clean_up}"), "watchdog", argument])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// A program in the background with its output captured. Dropping it ends it and its children.
pub struct Process {
    name: String,
    child: Child,
    watchdog: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    _folder: TempDir,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::start_ending_by(Signal::Kill, command)
    }

    /// For a program that leaks something when it is killed outright.
    pub fn start_ending_by(signal: Signal, command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let folder = temp_folder();
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(&folder).unwrap());
        let watchdog = watchdog(r#"trap '' QUIT; kill -s "$1" 0"#, &signal.name());
        let child = command
            .process_group(watchdog.id().try_into().unwrap())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}; `make test` installs what the tests need"));
        Self { name, child, watchdog, stdout, stderr, _folder: folder }
    }

    /// Runs a program to its end.
    #[track_caller]
    pub fn run(command: &mut Command) -> Outcome {
        Self::start(command).wait()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        text_of(&self.stderr)
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "{} had already exited", self.name);
        let sent = Command::new("sh").arg("-c").arg(format!("kill -s {} {}", signal.name(), self.id())).status();
        assert!(sent.unwrap().success());
    }

    /// Sends the signal and waits for the exit.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.wait()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        let status = wait_for(&format!("{} to exit", self.name), || self.child.try_wait().unwrap());
        Outcome { code: status.code(), stdout: self.stdout(), log: self.log() }
    }

    /// Like [`wait_for`], but fails at once if the program exits.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut probe: impl FnMut(&Self) -> Option<T>) -> T {
        wait_for(what, || {
            let was_running = self.is_running();
            let answer = probe(self);
            assert!(was_running || answer.is_some(), "{} exited during the wait for {what}", self.name);
            answer
        })
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        self.wait_for(&format!("{text:?} in the log"), |process| process.log().contains(text).then_some(()));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the watchdog's pipe.
        let _ = self.watchdog.wait();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let output = self.stdout() + &self.log();
            let lines: Vec<_> = output.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
            eprintln!("--- last output of {} ---\n{tail}", self.name);
        }
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    /// Standard error.
    pub log: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "wrong exit code; the log:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.log.contains(text), "{text:?} is not in the log:\n{}", self.log);
        self
    }

    /// Standard output, read as JSON Lines.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
